"""The recording stays whole when the program does something drastic to its own process."""
import pytest

from lib import support
from lib.harness import QUIET, finished, program
from lib.recording import CUT

PROGRAM_OF = {
    **dict.fromkeys(["exit_among_threads", "exec_from_thread", "exit_from_handler",
                     "jump_from_handler", "fork_in_handler"], "interrupted_calls"),
    **dict.fromkeys(["hidden_threads", "hidden_plugins"], "glibc_internal_calls"),
    **dict.fromkeys(["confinement", "seccomp_filter"], "self_confinement"),
    "overwritten_environment": "overwritten_environment",
}


@pytest.mark.parametrize("follow", [0, 1])
@pytest.mark.parametrize("scenario", PROGRAM_OF)
def test_every_call_is_recorded(scenario, follow):
    result = support.trace(program(f"tracing/programs/{PROGRAM_OF[scenario]}.c"), scenario,
                           env=QUIET | {"HEAPTRACE_FOLLOW": follow})
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (int(result.stdout), 0)
    assert result.stderr == "" and all(CUT not in stack for stack in recording.callers())


@pytest.mark.parametrize("sample", [0, 1])
def test_a_child_that_is_forked_inside_a_hook_finishes_the_call(sample):
    result = support.trace(program("tracing/programs/fork_from_timer.c"),
                           env=QUIET | {"HEAPTRACE_SAMPLE": sample})
    assert (result.stdout, result.stderr) == ("ok\n", "") and finished().ending == "exit"


def test_a_child_is_not_followed_into_the_programs_sandbox():
    result = support.trace(program("tracing/programs/self_confinement.c"), "fork_in_sandbox",
                           env=QUIET | {"HEAPTRACE_FOLLOW": 1})
    assert "seccomp" in result.stderr and finished().calls() == int(result.stdout)
