"""A stack of more than 1,024 frames keeps its two ends, and adds little to the recording."""
import pytest

from lib import support
from lib.harness import finished, program
from lib.recording import CUT, GAP

UNWINDERS = ["libunwind", "fast"]
OTHER_FRAMES = 6  # Of `twins`: marked_site, leaf, left or right, twins, and two of glibc's.


def recorded(scenario, size, unwinder):
    calls = support.trace(program("unwinding/deep_recursion.c"), scenario, size,
                          env={"HEAPTRACE_UNWIND": unwinder}).stdout
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (int(calls), 0)
    return recording


@pytest.mark.parametrize("unwinder", UNWINDERS)
@pytest.mark.parametrize("scenario, size",
                         [("flood", 150), ("threads", 70), ("mutual", 3), ("mutual", 50)])
def test_the_tree_stays_small(scenario, size, unwinder):
    recording = recorded(scenario, size, unwinder)
    assert len(recording.nodes) < 5 * recording.calls()


@pytest.mark.parametrize("unwinder", UNWINDERS)
def test_the_limit_is_1024_frames(unwinder):
    depth = 1024 - OTHER_FRAMES
    for stack in recorded("twins", depth, unwinder).callers():
        assert stack.count("descend") == depth and "twins" in stack
    for stack in recorded("twins", depth + 1, unwinder).callers():
        assert stack[:4] == ("marked_site", "leaf", "descend", "descend")
        assert stack[-1] == CUT if unwinder == "libunwind" else GAP in stack


@pytest.mark.parametrize("depth", [1100, 1300, 5000, 100_000])
def test_the_outer_end_is_kept(depth):
    callers = recorded("twins", depth, "fast").callers()
    assert {stack[stack.index(GAP) + 1:][:3]: count for stack, count in callers.items()} == \
        {("descend", "left", "twins"): 20, ("descend", "right", "twins"): 10}


def test_libunwind_agrees():
    compared, differing = recorded("flood", 100, "verify").records["#verified"][-1].split()
    assert compared != "0" and differing == "0"
