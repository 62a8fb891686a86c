"""A signal handler leaves the shim in the middle of an event, for good or for a while."""
from pathlib import Path

import pytest

from lib import support
from lib.harness import finished, program

JUMPS = 300
# A few large rings, and a few small ones.
MOST_SHARED_BYTES = 11 << 20


def jumps():
    return program("disruption/jumps.cpp", "-fnon-call-exceptions")


@pytest.mark.parametrize("way", ["jump", "jump_at_depths", "jump_from_own_stack", "set_context",
                                 "throw_exception", "exit_thread", "jump_from_realloc",
                                 "switch_coroutines"])
def test_later_events_are_recorded_in_bounded_memory(way):
    calls, shared_bytes = map(int, support.trace(jumps(), way, JUMPS).stdout.split())
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (calls, 0)
    assert shared_bytes < MOST_SHARED_BYTES
    if way == "jump_from_realloc":
        assert recording.calls("resize") and not recording.live_blocks("resize")
    if way == "switch_coroutines":
        assert recording.calls("run_task") and not recording.live_blocks("run_task")
        assert not recording.records["#warning"]


def test_later_calls_make_no_system_calls():
    support.run("strace", "-o", "calls", "-E", f"LD_PRELOAD={support.SHIM}", jumps(), "jump", 20)
    assert Path("calls").read_text().rpartition("getppid")[2].count("rt_sigprocmask") < 1000
