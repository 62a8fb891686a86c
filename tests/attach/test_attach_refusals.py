"""A refusal names its cause, and the process is untouched."""
import ctypes
import os
import signal
from pathlib import Path

import pytest

from lib import harness, support
from lib.attaching import (BURST, attach_briefly, attach_target, attached, mappings, running,
                           status, tell)

PTRACE_SEIZE = 0x4206


def refusal(process, *arguments, **options):
    before = mappings(process)
    said = attach_briefly(process, *arguments, status=1, **options).stderr
    assert said.startswith(f"heaptrace: cannot attach to {process.pid}: ") and said.count("\n") == 1
    assert mappings(process) == before
    return said


def test_static_program():
    with running(harness.program("attach/waiting_thread.c", "-static"), "read") as process:
        assert "statically linked" in refusal(process)
        process.stdin.write("x")
    assert not harness.recordings()


def test_another_tracer():
    with attach_target(0) as process:
        assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, process.pid, None, None) == 0
        assert f"another tracer, {os.getpid()} " in refusal(process)


def test_stopped_process_stays_stopped():
    with attach_target(0) as process:
        process.send_signal(signal.SIGSTOP)
        harness.eventually(lambda: status(process, "State") == "T")
        assert "kill -CONT" in refusal(process)
        assert status(process, "State") == "T"
        process.send_signal(signal.SIGCONT)


def test_seccomp_filter():
    with running(harness.program("attach/waiting_thread.c"), "filtered") as process:
        harness.eventually(lambda: status(process, "State") == "S")
        assert "seccomp" in refusal(process)
        process.stdin.write("x")


def test_no_permission():
    """As root, the launcher runs as another user; otherwise the program is not dumpable."""
    script = ("import ctypes, sys; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0);"
              "print(end='r', flush=True); sys.stdin.read(); print('ok')")
    with running("python3", "-c", script) as process:
        said = support.run(harness.installed() / "bin" / "heaptrace", "-p", process.pid, status=1,
                           **harness.unprivileged()).stderr
    assert ("no permission" in said or "Yama" in said) and "root" in said


def test_thread_and_ended_process():
    with attach_target(1) as process:
        tid = next(path.name for path in Path(f"/proc/{process.pid}/task").iterdir()
                   if int(path.name) != process.pid)
        said = support.run(support.LAUNCHER, "-p", tid, status=1).stderr
        assert f"attach to its process, {process.pid}" in said
    assert "no such process" in support.run(support.LAUNCHER, "-p", 2**31 - 1, status=1).stderr


def test_process_that_is_being_recorded():
    with attach_target(0, env=harness.PRELOAD | harness.QUIET) as process:
        assert "traced since it started; read its recording, out.zst" in refusal(process)
        tell(process, "b")
    assert harness.finished().calls() == BURST


def test_second_launcher():
    with attach_target(0) as process, attached(process):
        tell(process, "b")
        assert "another heaptrace is attached" in refusal(process, "-o", "second.zst")
        tell(process, "b")
    assert harness.recordings() == ["out.zst"] and harness.finished().calls() == 2 * BURST


def test_unwritable_file_leaves_no_hooks():
    with attach_target(2) as process:
        said = attach_briefly(process, "-o", "missing/out.zst", status=1).stderr
        assert "cannot write missing/out.zst" in said
        tell(process, "hb")
        with attached(process):
            tell(process, "b")
    assert harness.finished().calls() == BURST


@pytest.mark.parametrize("arguments, words", [
    ("-p x", "process id"), ("-p 0", "process id"), ("--duration 1s true", "add -p"),
    ("-p 2147483647 true", "nothing else"), ("-p 2147483647 --duration 0", "such as"),
    ("-p 2147483647 --duration 3weeks", "such as"),
    ("-p 2147483647 --follow-children", "cannot be used"),
])
def test_usage_errors(arguments, words):
    assert words in support.run(support.LAUNCHER, *arguments.split(), status=2).stderr
