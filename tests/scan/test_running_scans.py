"""Scans of a program that goes on running, and must not notice."""
import os
import signal
import subprocess
import sys

import pytest

from lib import harness, support
from lib.attaching import attach_target, running, status, tell
from lib.scans import read_scans

TRACED = harness.PRELOAD | harness.QUIET


def busy_threads():
    return running(harness.program("lib/programs/busy_threads.c"), env=TRACED)


def scan(process, **options):
    return support.run(support.LAUNCHER, "--scan", process.pid, **options).stderr


def test_a_hundred_scans_of_busy_threads_find_nothing():
    with busy_threads() as process:
        for _ in range(50):
            assert ": 0 B unreachable in 0 blocks" in scan(process)
            tell(process, "s")
        assert status(process, "TracerPid") == "0"
    scans, refusals = read_scans()
    assert not refusals and [scan.cause for scan in scans] == ["request"] * 100 + ["exit"]
    assert all(scan.unreachable == (0, 0) and scan.pause_us for scan in scans)


def test_launchers_can_ask_at_once():
    with busy_threads() as process:
        launchers = [subprocess.Popen([support.LAUNCHER, "-q", "--scan", str(process.pid)])
                     for _ in range(4)]
        assert [launcher.wait() for launcher in launchers] == [0] * 4
    assert len(read_scans()[0]) == 5


def test_a_stopped_program_stays_stopped():
    with attach_target(2, env=TRACED) as process:
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        scan(process)
        harness.eventually(lambda: status(process, "State") == "T")
        process.send_signal(signal.SIGCONT)


def test_a_long_write_is_not_cut_short():
    script = "import os; os.write(1, b'r'); assert os.write(1, bytes(300000)) == 300000"
    with harness.started(sys.executable, "-c", script, env=TRACED) as process:
        assert os.read(process.stdout.fileno(), 2)
        harness.eventually(lambda: status(process, "State") == "S")
        assert "waits in a long read or write" in scan(process, status=1)
        assert process.communicate()[1] == "" and process.returncode == 0


@pytest.mark.parametrize("victim", ["program", "writer"])
def test_a_kill_during_scans_leaves_nothing_stuck(victim):
    with harness.started(harness.program("lib/programs/busy_threads.c"), env=TRACED) as process:
        assert process.stdout.read(1) == "r"
        writer = harness.writer_of()
        loop = f"while {support.LAUNCHER} -q --scan {process.pid}; do :; done"
        with subprocess.Popen(loop, shell=True, stderr=subprocess.DEVNULL):
            harness.eventually(lambda: status(process, "TracerPid") != "0")
            os.kill(process.pid if victim == "program" else writer, signal.SIGKILL)
        output = process.communicate()[0]
    if victim == "writer":
        assert (process.returncode, output) == (0, "ok\n")
    else:
        assert process.returncode == -signal.SIGKILL
        assert all(scan.unreachable == (0, 0) for scan in read_scans()[0])


def test_only_a_traced_process_can_be_scanned():
    with attach_target(2) as process:
        assert "it is not being traced" in scan(process, status=1)
    assert "no such process" in scan(process, status=1)
    assert "--leaks PROGRAM" in support.run(support.LAUNCHER, "--scan", 1, "ls", status=2).stderr
