"""Frames of hand-written assembly get the right stack, at about the cost of ordinary ones."""
import platform

import pytest

from lib import support
from lib.harness import finished, program
from lib.recording import CUT

ODD = [*(f"base{n}" for n in range(1, 6)), "load", "two_loads", "moved_register",
       "realigned"]
ALL = [*ODD, "sum", "sp", "alloca", "saving_all"]
MIXES = [["base1", "sp"], ["base2", "alloca", "moved_register"]]
FLAGS = [()]
CALLS = 5000
if platform.machine() == "aarch64":
    ALL += ["gap", "longest_gap", "signed"]
    MIXES += [["sp", "gap", "long_gap", "signed", "alloca"],
              ["record_only", "long_record_only", "gap", "alloca"]]
    FLAGS += [("-mbranch-protection=pac-ret+b-key",)]
    CALLS = 500  # It may be emulated.


def run(*arguments, flags=(), **settings):
    assembly = support.TESTS / f"unwinding/odd_frames_{platform.machine()}.S"
    return support.trace(program("unwinding/odd_frames.c", assembly, *flags), *arguments,
                         env=settings)


def cost(above, below, *kinds):
    instructions = int(run("cost", above, below, *kinds).stdout)
    stack, = finished().callers()
    assert stack[-1] == "_start"
    assert [name for name in stack if name.startswith("through_")][::-1] == \
        [f"through_{kind}" for kind in ["sp"] * above + list(kinds) + ["sp"] * below]
    return instructions


if platform.machine() == "x86_64":
    @pytest.mark.parametrize("above, below", [(0, 0), (300, 0), (0, 300)])
    def test_the_cost_is_at_most_three_times_the_usual(above, below):
        usual = cost(above, below, "sp")
        for kinds in [*([kind] for kind in ODD), ODD]:
            assert cost(above, below, *kinds) <= 3 * usual, kinds


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("kinds", [ALL, *MIXES])
def test_random_stacks_are_exact(kinds, flags):
    run("mix", 3, CALLS, *kinds, flags=flags)
    recording = finished()
    assert recording.calls() == 3 * CALLS
    for info in recording.infos_in("marked_site"):
        names = [frame[0] for frame in reversed(recording.stack(info))]
        path = [name.removeprefix("through_") for name in names if name.startswith("through_")]
        assert CUT not in names and "mix" in names
        assert recording.infos[info][0] == \
            sum(len(kind) * depth for depth, kind in enumerate(path, 1))


@pytest.mark.parametrize("flags", FLAGS)
def test_the_plain_unwinder_agrees(flags):
    run("mix", 2, CALLS, *ALL, flags=flags, HEAPTRACE_UNWIND="verify")
    compared, differing = finished().records["#verified"][-1].split()
    assert int(compared, 16) >= 2 * CALLS and differing == "0"


if platform.machine() == "aarch64":
    def test_a_table_that_cannot_be_read_cuts_the_stack():
        run("mix", 1, 50, "unknown")
        cut = {stack for stack in finished().callers() if "through_unknown" in stack}
        assert cut == {("marked_site", "wander", "through_unknown", CUT)}
