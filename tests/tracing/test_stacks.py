"""Allocation works anywhere, and gets the right stack there."""
import pytest

from lib import support
from lib.harness import finished, program
from lib.recording import CUT

PROGRAM_OF = {
    **dict.fromkeys(["signal_handler", "alternate_stack", "coroutines", "realigned", "deep",
                     "twins"], "unusual_stacks"),
    **dict.fromkeys(["signal_storm", "loader_callback", "loader_locked", "thread_destructor",
                     "cancellation"], "deadlock_contexts"),
    "sized_free": "sized_free",
}


def stacks_at(scenario, *arguments, **settings):
    built = program(f"tracing/programs/{PROGRAM_OF[scenario]}.c")
    calls = int(support.trace(built, scenario, *arguments, env=settings).stdout)
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (calls, 0) and calls > 0
    return recording.callers()


@pytest.mark.parametrize("scenario, callers", [
    ("signal_handler", {"signal_handler", "main"}),
    ("alternate_stack", {"alternate_stack", "main"}),
    ("coroutines", {"coroutine"}),
    ("loader_callback", {"visit_module", "loader_callback", "main"}),
    ("loader_locked", {"beside_loader_lock"}),
    ("thread_destructor", {"key_destructor"}),
    ("cancellation", {"while_cancelled"}),
    ("realigned", {"realigned_frame", "realigned", "main"}),
    ("sized_free", {"sized_free", "main"}),
])
def test_the_stack_has_its_callers(scenario, callers):
    for stack in stacks_at(scenario):
        assert callers <= set(stack)


def test_signals_that_interrupt_the_tracer():
    stacks = stacks_at("signal_storm")
    assert sum(count for stack, count in stacks.items() if stack[1] != "handler") == 1


@pytest.mark.parametrize("scenario", ["signal_handler", "alternate_stack", "realigned", "twins"])
def test_plain_libunwind_sees_the_same_stacks(scenario):
    assert stacks_at(scenario) == stacks_at(scenario, HEAPTRACE_UNWIND="libunwind")


def test_unusual_frames_have_rules_too():
    probe = support.build("tracing/programs/unwind_rules.c")
    support.run(probe, next(support.SHIM.parent.glob("**/heaptrace-unwinder.so")))


@pytest.mark.parametrize("scenario", ["signal_handler", "alternate_stack", "realigned"])
def test_those_rules_agree_with_libunwind(scenario):
    stacks_at(scenario, HEAPTRACE_UNWIND="verify")
    compared, differing = finished().records["#verified"][-1].split()
    assert compared != "0" and differing == "0"


def test_equal_frames_under_different_callers():
    assert {stack[6]: count for stack, count in stacks_at("twins").items()} == \
        {"left_twin": 40, "right_twin": 20}


@pytest.mark.parametrize("depth", [100, 500, 1015])
def test_deep_stacks_are_whole(depth):
    for stack in stacks_at("deep", depth):
        assert stack.count("descend") == depth and "main" in stack and CUT not in stack
