"""HEAPTRACE_START=paused and HEAPTRACE_SIGNAL."""
import os
import re
import signal

import pytest

from lib import harness, support
from lib.attaching import BURST, KEPT, attach_target, running, tell

PAUSED = harness.PRELOAD | harness.QUIET | {"HEAPTRACE_START": "paused"}


def toggle(process, number=signal.SIGUSR2):
    """Only the main thread takes signals, so it has handled this one before it echoes."""
    process.send_signal(number)
    tell(process, ".")


def pause_warnings(recording):
    return [line for line in recording.records["#warning"] if "paused" in line]


@pytest.mark.parametrize("name, number", [
    ("USR1", signal.SIGUSR1), ("SIGUSR2", signal.SIGUSR2), ("sighup", signal.SIGHUP),
    (int(signal.SIGUSR2), signal.SIGUSR2), ("RTMIN+3", signal.SIGRTMIN + 3),
    ("SIGRTMAX", signal.SIGRTMAX)])
def test_only_resumed_periods_are_recorded(name, number):
    with attach_target(3, env=PAUSED | {"HEAPTRACE_SIGNAL": name}) as process:
        for letters in ["bbb", "b", "bbb", "bt"]:
            tell(process, letters)
            toggle(process, number)
        tell(process, "b")
    recording = harness.finished()
    assert (recording.calls(), recording.live_blocks()) == (3 * BURST, 0)
    assert recording.records["#mark"] == ["resume1", "pause1", "resume2", "pause2"]
    assert len(pause_warnings(recording)) == 1
    assert any("paused" in warning for warning in support.report()["warnings"])


def test_a_run_that_is_never_resumed_says_so():
    with attach_target(3, env=PAUSED) as process:
        tell(process, "bt")
    recording = harness.finished()
    assert recording.allocations == 0 and pause_warnings(recording)


@pytest.mark.parametrize("toggles", [0, 1])
def test_signal_alone_starts_running(toggles):
    settings = PAUSED | {"HEAPTRACE_START": "", "HEAPTRACE_SIGNAL": "USR2"}
    with attach_target(0, env=settings) as process:
        tell(process, "b")
        for _ in range(toggles):
            toggle(process)
    recording = harness.finished()
    assert (recording.calls(), recording.live_blocks()) == (BURST, KEPT)
    assert len(pause_warnings(recording)) == toggles


def test_signals_amid_allocations_lose_no_release():
    with attach_target(4, "spin", env=PAUSED | {"HEAPTRACE_SIGNAL": "USR2"}) as process:
        for _ in range(40):
            toggle(process)
    recording = harness.finished()
    assert len(recording.records["#mark"]) == 40 and recording.live_blocks("churn") <= 64


def test_followed_child_is_paused_like_its_parent():
    settings = {"HEAPTRACE_SIGNAL": "USR2", "HEAPTRACE_FOLLOW": 1}
    with attach_target(0, env=PAUSED | settings) as process:
        tell(process, "f")
        toggle(process)
        tell(process, "f")
    children = [harness.finished(name) for name in harness.recordings() if name != "out.zst"]
    assert sorted((child.calls(), len(pause_warnings(child))) for child in children) == [
        (0, 1), (BURST, 0)]


def test_launcher_options():
    target = harness.program("lib/programs/attach_target.c")
    with running(support.LAUNCHER, "-q", "--paused", "--signal", "USR2", target, 0) as launcher:
        tell(launcher, "bb")
        header = harness.eventually(lambda: re.search(
            r"^#process (\w+)", support.run("zstd", "-dc", "out.zst", status=None).stdout, re.M))
        os.kill(int(header[1], 16), signal.SIGUSR2)
        tell(launcher, ".b")
    assert harness.finished().calls() == BURST


@pytest.mark.parametrize("name", ["KILL", "SEGV", "0", "32", "65", "USR3", "RTMIN-1", "RTMAX+1",
                                  "12x", "SIG"])
def test_unusable_signals(name):
    said = support.run(support.LAUNCHER, "--signal", name, "true", status=2).stderr
    assert "such as USR1" in said
    said = support.trace("true", env={"HEAPTRACE_SIGNAL": name}).stderr
    assert "HEAPTRACE_SIGNAL must be" in said and not harness.recordings()


def test_unknown_start():
    assert "paused or running" in support.trace("true", env={"HEAPTRACE_START": "later"}).stderr
