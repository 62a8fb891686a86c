"""A writer that is stopped, or cannot write, must not make the program deaf to signals."""
import contextlib
import os
import signal
from pathlib import Path

import pytest

from lib import support
from lib.harness import PRELOAD, QUIET, eventually, finished, program, started, writer_of

WORK = ["allocate", "load", "map", "start_thread", "allocate_during_load", "leave"]


def command(work, reaction="default"):
    return program("disruption/stalled_writer.c", "-pthread"), work, reaction


def wait_until_stuck(process):
    """Until a thread has slept ten times, and the program has hardly run meanwhile."""
    def state():
        tasks = Path(f"/proc/{process.pid}/task")
        with contextlib.suppress(OSError):
            return {task.name: int((task / "status").read_text().split()[-3])
                    for task in tasks.iterdir()}
        return {}

    before = {}

    def has_slept():
        return any(count >= before.setdefault(tid, count) + 10 for tid, count in state().items())
    eventually(has_slept)


@contextlib.contextmanager
def stalled(work, reaction="default"):
    with started(*command(work, reaction), env=PRELOAD | QUIET) as process:
        assert process.stdout.readline() == "ready\n"
        process.writer = writer_of()
        os.kill(process.writer, signal.SIGSTOP)
        try:
            print(file=process.stdin, flush=True)
            wait_until_stuck(process)
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.writer, signal.SIGCONT)


@contextlib.contextmanager
def unread_pipe():
    os.mkfifo("pipe")
    end = os.open("pipe", os.O_RDWR | os.O_NONBLOCK)
    try:
        yield end
    finally:
        os.close(end)


def fill(end):
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(end, bytes(4096))


@pytest.mark.parametrize("work", WORK)
def test_a_signal_without_a_handler_ends_the_program(work):
    with stalled(work) as process:
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert finished()


@pytest.mark.parametrize("work", WORK[:-1])
def test_a_handler_runs_and_nothing_is_lost(work):
    with stalled(work) as process:
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == "handled\n"
        os.kill(process.writer, signal.SIGCONT)
        process.send_signal(signal.SIGUSR2)
        calls = int(process.stdout.readline())
        assert process.wait() == 0
    assert finished().calls() == calls


@pytest.mark.parametrize("work, reaction, status", [("load", "exit", 3), ("allocate", "jump", 4)])
def test_a_handler_of_sigterm_may_exit_or_jump(work, reaction, status):
    with stalled(work, reaction) as process:
        process.terminate()
        assert process.wait() == status
    assert finished()


def test_tracing_ends_so_that_the_program_can_act_on_sigterm():
    with stalled("load", "flag") as process:
        process.terminate()
        assert process.wait() == 0
        assert "the recording is cut short" in process.stderr.read()
    assert "ends early" in finished().records["#warning"][0]


def test_a_full_pipe_is_named_once():
    with unread_pipe() as end, started(*command("allocate_and_load"),
                                       env=PRELOAD | {"HEAPTRACE_OUTPUT": "pipe"}) as process:
        assert process.stdout.readline() == "ready\n"
        assert "recording to" in process.stderr.readline()
        fill(end)
        print(file=process.stdin, flush=True)
        assert "waiting for the writer, which cannot write to pipe" in process.stderr.readline()
        wait_until_stuck(process)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
        assert process.stderr.read() == ""


def test_a_pipe_that_is_full_from_the_start():
    with unread_pipe() as end:
        fill(end)
        with started(*command("allocate"), env=PRELOAD | {"HEAPTRACE_OUTPUT": "pipe"}) as process:
            wait_until_stuck(process)
            process.terminate()
            assert process.wait() == -signal.SIGTERM


def test_a_pipe_without_a_reader_is_refused():
    os.mkfifo("pipe")
    result = support.trace("true", env={"HEAPTRACE_OUTPUT": "pipe"})
    assert "cannot write pipe" in result.stderr
