"""The recording's name, and the files that it must leave alone."""
import contextlib
import os
import socket
from pathlib import Path

import pytest

from lib import support
from lib.harness import QUIET, finished, recordings, scripted, started


def record(calls, **settings):
    """Returns the pid."""
    return int(support.trace(*scripted(f"mark={calls} pid"), env=settings).stdout)


def test_one_line_names_the_file_unless_quiet():
    result = support.trace(*scripted("mark=1"))
    assert result.stdout == "" and result.stderr.count("\n") == 1 and "out.zst" in result.stderr
    assert support.trace(*scripted("mark=1"), env=QUIET).stderr == ""


def test_the_previous_recording_is_kept():
    for calls in (1, 2, 3):
        record(calls)
    assert {name: finished(name).calls() for name in recordings()} == \
        {"out.zst": 3, "out.old.zst": 2}


def test_the_file_is_in_the_starting_directory():
    Path("elsewhere").mkdir()
    support.trace(*scripted("chdir=elsewhere mark=1 exec"), *scripted("mark=2"))
    assert finished().calls() == 2 and os.listdir("elsewhere") == []


def test_placeholders():
    pid = record(1, HEAPTRACE_OUTPUT="%n-%p-%h-%q{RANK}-%%.zst", RANK="r7")
    assert recordings() == [f"scripted_steps-{pid}-{socket.gethostname()}-r7-%.zst"]


def test_a_name_is_used_as_given():
    record(1, HEAPTRACE_OUTPUT="a trace")
    assert os.listdir() == ["a trace"] and finished("a trace").calls() == 1


def test_heaptracks_variable_is_the_second_choice():
    record(1, DUMP_HEAPTRACK_OUTPUT="theirs.zst", HEAPTRACE_OUTPUT="ours.zst")
    assert recordings() == ["ours.zst"]
    pid = record(1, DUMP_HEAPTRACK_OUTPUT="theirs.$$.zst")
    assert recordings() == ["ours.zst", f"theirs.{pid}.zst"]


def write_text(path):
    path.write_text("my thesis\n")


def write_other_zstd(path):
    support.run("zstd", "-o", path, input="my thesis\n")


def link_to_text(path):
    write_text(Path("thesis"))
    path.symlink_to("thesis")


def link_to_nothing(path):
    path.symlink_to("absent")


def identity(path):
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns, path.is_file() and path.read_bytes()


@pytest.mark.parametrize("create", [write_text, write_other_zstd, link_to_text, link_to_nothing],
                         ids=lambda create: create.__name__)
def test_a_file_that_is_no_recording_is_left_alone(create):
    path = Path("out.zst")
    create(path)
    before = identity(path)
    result = support.trace(*scripted("mark=5 pid"))
    name = f"out.{int(result.stdout)}.zst"
    assert identity(path) == before and recordings() == [name, "out.zst"]
    assert name in result.stderr and finished(name).calls() == 5


def test_a_directory_gets_the_default_name_inside():
    Path("traces").mkdir()
    record(1, HEAPTRACE_OUTPUT="traces")
    assert finished("traces/out.zst").calls() == 1


def test_a_pipe_is_written_to_and_never_waited_for():
    os.mkfifo("pipe")
    assert "cannot write pipe" in support.trace(*scripted("mark=1"),
                                                env={"HEAPTRACE_OUTPUT": "pipe"}).stderr
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        record(2, HEAPTRACE_OUTPUT="pipe")
        os.set_blocking(pipe.fileno(), True)
        Path("out.zst").write_bytes(pipe.read())
    assert finished().calls() == 2 and Path("pipe").is_fifo()


def test_rotation_spares_an_old_file_that_is_no_recording():
    record(1)
    write_text(Path("out.old.zst"))
    record(2)
    assert Path("out.old.zst").read_text() == "my thesis\n"
    assert sorted(finished(name).calls() for name in recordings() if "old" not in name) == [1, 2]


def test_a_recording_in_progress_is_left_alone():
    with started(*scripted("mark=1 pid wait mark=1")) as first:
        first.stdout.readline()
        second = record(5)
        first.communicate("\n")
    assert {name: finished(name).calls() for name in recordings()} == \
        {"out.zst": 2, f"out.{second}.zst": 5}


def test_runs_that_start_together_each_get_a_file():
    record(100)
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(started(*scripted(f"mark={calls} pid wait")))
                for calls in range(1, 9)]
        for run in runs:
            run.stdout.readline()
        for run in runs:
            run.communicate("\n")
    assert sorted(finished(name).calls() for name in recordings()) == [*range(1, 9), 100]
