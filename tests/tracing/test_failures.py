"""When recording fails, the program runs on after one clear line."""
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from lib import support
from lib.harness import (PRELOAD, QUIET, eventually, finished, installed, namespaces, recordings,
                         scripted, shim_in, started, unprivileged, writer_of)

WORK = "vary=2000000 childless pid"


def assert_ran_on(stdout, stderr, cause):
    assert stdout.strip().isdigit()
    assert re.fullmatch(f"heaptrace: .*({cause}).*\n", stderr), stderr


def test_missing_directory():
    result = support.trace(*scripted(WORK), env=QUIET | {"HEAPTRACE_OUTPUT": "absent/out.zst"})
    assert_ran_on(result.stdout, result.stderr, "absent/out.zst.*No such file")


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_the_programs_own_stream_is_refused(name):
    result = support.trace(*scripted(WORK), env={"HEAPTRACE_OUTPUT": name})
    assert_ran_on(result.stdout, result.stderr, "own stream")


def test_the_signal_that_pauses_stays_harmless():
    result = support.trace(*scripted(f"raise={signal.SIGUSR2:d} pid"),
                           env={"HEAPTRACE_OUTPUT": "absent/out.zst", "HEAPTRACE_SIGNAL": "USR2"})
    assert_ran_on(result.stdout, result.stderr, "No such file")


def test_unwritable_directory():
    options = unprivileged()
    options["cwd"].chmod(0o555)
    result = support.run(*scripted(WORK), env=QUIET | {"LD_PRELOAD": shim_in(installed())},
                         **options)
    assert_ran_on(result.stdout, result.stderr, "out.zst.*Permission denied")


@pytest.mark.parametrize("filler_kib", [0, 64], ids=["fills up", "full already"])
def test_full_disk(filler_kib):
    Path("disk").mkdir()
    script = f"""mount -t tmpfs -o size=64k none disk || exit
        head -c {filler_kib}k /dev/zero >disk/filler
        HEAPTRACE_OUTPUT=disk/out.zst LD_PRELOAD=$0 "$@"; status=$?
        find disk -name out.zst -exec cp {{}} . ';'; umount -l disk; exit $status"""
    result = support.run(*namespaces("--mount"), "sh", "-c", script, support.SHIM, *scripted(WORK),
                         env=QUIET)
    assert_ran_on(result.stdout, result.stderr, "No space left")
    assert filler_kib or not support.report()["complete"]


@pytest.mark.parametrize("damage", ["missing", "not executable", "exits at once"])
def test_broken_writer(damage):
    tree = shutil.copytree(installed(), Path("tree").resolve())
    writer = next(tree.glob("**/heaptrace-writer"))
    if damage == "missing":
        writer.unlink()
    elif damage == "not executable":
        writer.chmod(0o644)
    else:
        shutil.copy("/bin/false", writer)
    result = support.run(*scripted(WORK), env=QUIET | {"LD_PRELOAD": shim_in(tree)})
    assert_ran_on(result.stdout, result.stderr, "writer")
    assert recordings() == []


def test_missing_unwinder():
    tree = shutil.copytree(installed(), Path("tree").resolve())
    next(tree.glob("**/heaptrace-unwinder.so")).unlink()
    result = support.run(*scripted(WORK), env=QUIET | {"LD_PRELOAD": shim_in(tree)})
    assert_ran_on(result.stdout, result.stderr, "unwind")


@pytest.mark.parametrize("rest", [WORK, "pid"], ids=["then busy", "then exits"])
def test_killed_writer(rest):
    with started(*scripted(f"mark=10 pid wait {rest}"), env=PRELOAD | QUIET) as process:
        process.stdout.readline()
        os.kill(eventually(writer_of), signal.SIGKILL)
        eventually(lambda: not writer_of())
        stdout, stderr = process.communicate("\n")
    assert process.returncode == 0
    assert_ran_on(stdout, stderr, "writer")


@pytest.mark.parametrize("name, value", [("HEAPTRACE_UNWIND", "fastest"),
                                         ("HEAPTRACE_SAMPLE", "many"),
                                         ("HEAPTRACE_OUTPUT", "out.%z.zst"),
                                         pytest.param("HEAPTRACE_OUTPUT", "x" * 5000, id="long")])
def test_bad_setting(name, value):
    result = support.trace(*scripted("mark=10 pid"), env=QUIET | {name: value})
    assert_ran_on(result.stdout, result.stderr, f"{name}|too long")


def test_a_closed_stderr_pipe_raises_no_sigpipe():
    support.run("bash", "-c", 'exec 2> >(:); wait $!; LD_PRELOAD=$0 exec "$@"', support.SHIM,
                *scripted("mark=10"))
    assert finished().calls() == 10


def test_nothing_is_open_to_other_users():
    with started(*scripted("mark=10 pid wait"), umask=0) as process:
        process.stdout.readline()
        assert Path("out.zst").stat().st_mode & 0o777 == 0o600
        shared = [line for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines()
                  if line.split()[1].endswith("s")]
    assert shared and all(line.endswith("(deleted)") and "SYSV" not in line for line in shared)
