"""Programs that know their own figures get exactly those."""
import json
import os
import signal
import time

import pytest

from lib import support
from lib.harness import eventually, finished, program, scripted, started, writer_of
from lib.recording import Recording


@pytest.mark.parametrize("unwinder", ["", "libunwind", "verify"])
def test_known_figures(unwinder):
    settings = {"HEAPTRACE_UNWIND": unwinder} if unwinder else {}
    known = json.loads(support.trace(program("lib/programs/known_figures.c"), env=settings).stdout)
    report = support.report()
    assert report["complete"] and report["warnings"] == []
    assert {name: report["totals"][name] for name in known} == known
    recording = finished(below="work")
    assert (recording.allocations, recording.peak_bytes, recording.live_bytes) == \
        (known["allocations"], known["peak_bytes"], known["leaked_bytes"])


def test_2000_live_threads():
    support.trace(program("tracing/programs/thread_waves.c"), 1, 2000)
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (3 * 2000, 0)
    assert len(recording.records["#thread"]) == 2000 + 1


def test_100000_short_lived_threads_reuse_their_memory():
    command = (program("tracing/programs/thread_waves.c"), 10_000, 10)
    added_kib = int(support.trace(*command).stdout) - int(support.run(*command).stdout)
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (3 * 100_000, 0)
    assert added_kib * 1024 < 100e6


@pytest.mark.parametrize("mode", ["free", "locked", "barriers"])
def test_threads_that_wait_in_turns_all_finish(mode):
    one_core = {min(os.sched_getaffinity(0))}
    made = support.trace(program("tracing/programs/full_rings.c"), mode,
                         preexec_fn=lambda: os.sched_setaffinity(0, one_core)).stdout
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (int(made), 0)


def test_a_full_ring_waits_and_drops_nothing():
    with started(*scripted("pid wait mark=2000000")) as process:
        process.stdout.readline()
        writer = eventually(writer_of)
        os.kill(writer, signal.SIGSTOP)
        try:
            process.stdin.close()
            time.sleep(1.5)
            assert process.poll() is None
        finally:
            os.kill(writer, signal.SIGCONT)
        assert process.wait() == 0
    assert finished().calls() == 2_000_000


def test_the_file_is_complete_when_the_program_has_exited():
    support.trace(*scripted("mark=500000"))
    recording = Recording()
    assert (recording.calls(), recording.ending) == (500_000, "exit")


def test_a_program_that_never_allocates():
    support.trace(*scripted(""))
    assert finished().allocations == 0
    assert support.report()["totals"]["allocations"] == 0


def test_time_and_resident_set_are_recorded():
    support.trace(*scripted("mark=1 sleep_ms=300 keep=200000 sleep_ms=300"))
    totals = support.report()["totals"]
    assert totals["runtime_ms"] >= 600
    assert totals["peak_rss_bytes"] >= totals["peak_bytes"] == 200_000 * 100


def test_an_awkward_command_line_stays_one_line_of_utf8():
    support.trace("sh", "-c", ":", "a\n+ 1", os.fsdecode(b"\xff\x1b"), "x" * 100_000)
    assert finished().command.startswith(r"sh -c : a\x0a+ 1 \xff\x1b xxx")
