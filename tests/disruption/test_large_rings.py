"""The busy threads get the large rings, and so run on while the writer pauses."""
import os
import signal

import pytest

from lib import support
from lib.harness import QUIET, finished, program, started, writer_of

CORES = sorted(os.sched_getaffinity(0))[:4]
MOST_RINGS = max(8, 2 * len(CORES))


def large_rings_of(*arguments, prefix=()):
    """A busy thread with a small ring would wait for the stopped writer until the timeout."""
    with started(*prefix, "taskset", "-c", ",".join(map(str, CORES)),
                 "env", f"LD_PRELOAD={support.SHIM}", program("disruption/busy_threads.c"),
                 *arguments, env=QUIET | {"MALLOC_ARENA_MAX": "1"}) as process:
        assert process.stdout.readline() == "ready\n"
        writer = writer_of()
        os.kill(writer, signal.SIGSTOP)
        try:
            print(file=process.stdin, flush=True)
            count = int(process.stdout.readline())
        finally:
            os.kill(writer, signal.SIGCONT)
        print(file=process.stdin, flush=True)
        calls = int(process.stdout.readline())
        assert process.wait() == 0
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (calls, 0)
    assert all(any(name.startswith("be_") for name in stack) for stack in recording.callers())
    return count


def test_quiet_threads_get_none():
    """The main thread gets one for starting them."""
    assert large_rings_of(1000, 0, "end", len(CORES)) <= len(CORES) + 1


@pytest.mark.parametrize("afterwards", ["end", "sleep", "slow"])
def test_rings_are_taken_over_from_threads_that_were_busy(afterwards):
    assert large_rings_of(8, 2 * MOST_RINGS, afterwards, MOST_RINGS) == MOST_RINGS


@pytest.mark.without_sanitizers(reason="ASan reserves terabytes of address space")
@pytest.mark.parametrize("limit", [f"--as={256 << 20}:", f"--fsize={8 << 20}"])
def test_a_limit_allows_fewer(limit):
    assert large_rings_of(8, 4, "sleep", 2, prefix=["prlimit", limit]) == 2
