"""Plain libunwind does not deadlock with the loader, nor in a child."""
import pytest

from lib import support
from lib.harness import finished, program

UNWINDERS = ["libunwind", "verify"]


@pytest.mark.parametrize("unwinder", UNWINDERS)
@pytest.mark.parametrize("mode, rounds, follow",
                         [("list", 200, 0), ("wait", 20, 0), ("fork", 20, 0), ("fork", 6, 1)])
def test_the_program_ends(mode, rounds, follow, unwinder):
    settings = {"HEAPTRACE_UNWIND": unwinder, "HEAPTRACE_FOLLOW": follow}
    result = support.trace(program("unwinding/loader_rivals.c"), mode, rounds, env=settings)
    assert result.stdout == "done\n"
    recording = finished()
    assert not recording.records["#warning"]
    assert all("start_thread" in stack for stack in recording.callers())
