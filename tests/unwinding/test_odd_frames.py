"""Frames of hand-written assembly get the right stack, at about the cost of ordinary ones."""
import platform

import pytest

from lib import support
from lib.harness import finished, program
from lib.recording import CUT

ODD = ["rbx", "r12", "r13", "r14", "r15", "load", "two_loads", "moved_register", "realigned"]
ALL = [*ODD, "sum", "rsp", "alloca", "saving_all"]


def run(*arguments, **settings):
    assembly = support.TESTS / "unwinding/odd_frames_x86_64.S"
    return support.trace(program("unwinding/odd_frames.c", assembly), *arguments, env=settings)


def cost(above, below, *kinds):
    instructions = int(run("cost", above, below, *kinds).stdout)
    stack, = finished().callers()
    assert stack[-1] == "_start"
    assert [name for name in stack if name.startswith("through_")][::-1] == \
        [f"through_{kind}" for kind in ["rsp"] * above + list(kinds) + ["rsp"] * below]
    return instructions


if platform.machine() == "x86_64":
    @pytest.mark.parametrize("above, below", [(0, 0), (300, 0), (0, 300)])
    def test_the_cost_is_at_most_three_times_the_usual(above, below):
        usual = cost(above, below, "rsp")
        for kinds in [*([kind] for kind in ODD), ODD]:
            assert cost(above, below, *kinds) <= 3 * usual, kinds

    @pytest.mark.parametrize("kinds", [ALL, ["rbx", "rsp"], ["r12", "alloca", "moved_register"]])
    def test_random_stacks_are_exact(kinds):
        run("mix", 3, 5000, *kinds)
        recording = finished()
        assert recording.calls() == 3 * 5000
        for info in recording.infos_in("marked_site"):
            names = [frame[0] for frame in reversed(recording.stack(info))]
            path = [name.removeprefix("through_") for name in names if name.startswith("through_")]
            assert CUT not in names and "start_thread" in names
            assert recording.infos[info][0] == \
                sum(len(kind) * depth for depth, kind in enumerate(path, 1))

    def test_libunwind_agrees():
        run("mix", 2, 2000, *ALL, HEAPTRACE_UNWIND="verify")
        compared, differing = finished().records["#verified"][-1].split()
        assert int(compared, 16) >= 4000 and differing == "0"
