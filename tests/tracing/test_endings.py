"""However the program ends, every call that had returned is in the file."""
import os
import random
import signal
import struct
import time
from pathlib import Path

import pytest

from lib import support
from lib.harness import FULL, eventually, finished, program, scripted, started, writer_of


@pytest.mark.parametrize("words, status, ending", [
    ("exit=7", 7, "exit"),
    ("_exit=7", 7, "exit"),
    ("quick_exit=7", 7, None),
    ("exit_group=7", 7, "killed"),
    ("abort", -signal.SIGABRT, "killed"),
    ("segfault", -signal.SIGSEGV, "killed"),
    ("raise=9", -signal.SIGKILL, "killed"),
    ("undumpable raise=9", -signal.SIGKILL, "killed"),
    ("failed_exec raise=9", -signal.SIGKILL, "killed"),
    ("daemon", 0, "exit"),
    ("exec_bare /bin/true", 0, "exec"),
])
def test_ending(words, status, ending):
    support.trace(*scripted(f"mark=100000 keep=1000 {words}"), status=status)
    report = support.report()  # At once: it has to wait for the writer.
    assert report["complete"] and report["totals"]["allocations"] == 101_000
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (101_000, 1000)
    assert ending in (None, recording.ending)


def test_a_timer_does_not_fire_because_the_file_takes_long_to_complete():
    with started(*scripted("mark=1 alarm_at_exit pid wait")) as process:
        status = Path(f"/proc/{int(process.stdout.readline())}/status")
        writer = writer_of()
        os.kill(writer, signal.SIGSTOP)
        try:
            process.stdin.close()
            eventually(lambda: f"ShdPnd:\t{1 << signal.SIGALRM - 1:016x}" in status.read_text())
        finally:
            os.kill(writer, signal.SIGCONT)
        assert process.wait() == 0


def test_a_thread_outlives_main():
    support.trace(*scripted("mark=10 leave_to_thread=5000"))
    assert finished().calls() == 5010


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM,
                                    signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_to_the_whole_group_spares_the_writer(number):
    with started(*scripted("mark=100000 pid wait")) as process:
        process.stdout.readline()
        os.killpg(process.pid, number)
        assert process.wait() == -number
    assert finished().calls() == 100_000


@pytest.mark.parametrize("seed", range(100 if FULL else 10))
def test_killed_at_a_random_moment(seed):
    with started(program("tracing/programs/allocate_until_killed.c"), "counts") as process:
        process.stdout.readline()
        time.sleep(random.Random(seed).uniform(0, 0.1))
        process.kill()
        process.wait()
    counts = struct.unpack("8Q", Path("counts").read_bytes())
    assert 0 <= finished().calls() - sum(counts) <= len(counts)


def readable_allocations():
    result = support.run(support.ANALYZER, "--format=json", status=None)
    return result.returncode == 0 and support.report()["totals"]["allocations"]


def test_a_running_program_is_reported_so_far():
    with started(*scripted("mark=1000 pid wait")) as process:
        process.stdout.readline()
        eventually(lambda: readable_allocations() == 1000)
        report = support.report()
        assert not report["complete"] and "still running" in " ".join(report["warnings"])


def test_with_the_writer_killed_too_the_file_is_readable_and_cut_short():
    with started(*scripted("mark=50000 pid wait")) as process:
        process.stdout.readline()
        eventually(lambda: readable_allocations() == 50_000)
        os.kill(writer_of(), signal.SIGKILL)
        process.kill()
    eventually(lambda: not writer_of())
    report = support.report()
    assert report["totals"]["allocations"] == 50_000
    assert not report["complete"] and "cut short" in " ".join(report["warnings"])
