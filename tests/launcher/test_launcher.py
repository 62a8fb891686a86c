"""The heaptrace command."""
import json
import os
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from lib import support
from lib.harness import (eventually, finished, installed, is_at_rest, namespaces, program,
                         recordings, scripted, started, writer_of)
from lib.recording import Recording
from lib.support import LAUNCHER


def launch(*arguments, **options):
    return support.run(LAUNCHER, *arguments, **options)


def test_it_ends_with_the_totals_and_a_command_that_works():
    result = launch("-o", "it's here.zst", program("lib/programs/known_figures.c"))
    known = json.loads(result.stdout)
    assert f"{known['allocations']:,} allocations ({known['temporary']:,} temporary)" in \
        result.stderr
    assert f"peak {known['peak_bytes'] / 1e6:.1f} MB" in result.stderr
    next_command = shlex.split(result.stderr.splitlines()[-1])
    assert "known_figures.c" in support.run(*next_command).stdout
    assert os.listdir() == ["it's here.zst"]


@pytest.mark.parametrize("words, status", [("exit=0", 0), ("exit=42", 42), ("raise=9", -9),
                                           ("segfault", -signal.SIGSEGV)])
def test_it_ends_as_the_program_did_and_after_the_writer(words, status):
    result = launch(*scripted(f"mark=1000000 {words}"), status=status)
    assert is_at_rest("out.zst") and Recording().calls() == 1_000_000
    assert "1,000,000 allocations" in result.stderr and os.listdir() == ["out.zst"]


def test_arguments_and_input_are_the_programs():
    result = launch("--quiet", "--", "sh", "-c", 'cat; echo "$@"', "-", "-o", "--help", input="in ")
    assert (result.stdout, result.stderr) == ("in -o --help\n", "")


def test_a_pipe_ends_when_the_program_closes_it():
    with started(LAUNCHER, *scripted("close_output wait"), env={}) as launcher:
        assert launcher.stdout.read() == "" and launcher.poll() is None


def test_other_preloads_stay_behind_the_shim():
    result = launch("printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6 libdl.so.2"})
    assert result.stdout == f"{support.SHIM}:libm.so.6:libdl.so.2\n"


def test_inside_a_traced_shell_it_starts_a_new_run():
    script = f"{LAUNCHER} -o inner.zst {program('lib/programs/scripted_steps.c')} mark=3; :"
    launch("sh", "-c", script)
    assert finished("inner.zst").calls() == 3 and recordings() == ["inner.zst", "out.zst"]


def test_after_exec_the_totals_are_the_last_programs():
    summary = launch("env", *scripted("mark=77")).stderr
    assert "scripted_steps: 77 allocations" in summary and summary.endswith(" out.zst\n")


@pytest.mark.parametrize("detached", [[], ["in its own session"]], ids=["same group", "detached"])
@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["launcher", "group"])
def test_each_signal_reaches_the_program_once(send, detached):
    logger = support.build("launcher/signal_log.c")
    with started(LAUNCHER, logger, *detached, env={}) as launcher:
        launcher.stdout.readline()
        # Real-time signals queue, so one that is delivered twice cannot hide.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, *[signal.SIGRTMIN] * 5):
            send(launcher.pid, number)
            assert int(launcher.stdout.readline()) == number
        launcher.send_signal(signal.SIGRTMAX)
        assert launcher.stdout.read() == "" and launcher.wait() == 0


def test_ctrl_c_still_gives_the_summary():
    with started(LAUNCHER, *scripted("mark=5 pid wait"), env={}) as launcher:
        launcher.stdout.readline()
        os.killpg(launcher.pid, signal.SIGINT)
        assert launcher.wait() == -signal.SIGINT and "5 allocations" in launcher.stderr.read()


def test_children_are_listed_by_peak_rss_and_not_by_heap():
    script = "true; dd if=/dev/zero of=/dev/null bs=30M count=1; \"$@\"; true"
    result = launch("--follow-children", "sh", "-c", script, "-", *scripted("hold=90000000"))
    rows = re.findall(r"B +([\d.]+ MB) +[\d,]+  out\.([a-z_]+)\.", result.stderr)
    assert rows == [("31.5 MB", "dd"), ("90.0 MB", "scripted_steps")]
    assert "out.zst --with-children --by=process" in result.stderr


def test_every_listed_file_exists_when_children_exec():
    summary = launch("--follow-children", "bash", "-c", "ls; env ls; exec ls").stderr
    listed = re.findall(r"B +[\d,]+  (\S+)", summary)
    assert len(listed) == len(set(listed)) >= 3 and set(listed) <= set(recordings())


def test_untraced_children_are_mentioned():
    assert "--follow-children" in launch(*scripted("fork end")).stderr


def test_it_does_not_wait_for_a_child_that_runs_on():
    script = scripted("detach mark=1 pid wait end")
    with started(LAUNCHER, "--follow-children", *script, env={}) as launcher:
        child = int(launcher.stdout.readline())
        assert launcher.wait() == 0
        assert not is_at_rest(f"out.scripted_steps.{child}.zst")
    assert finished(f"out.scripted_steps.{child}.zst").calls() == 1


def test_a_child_that_outlives_the_launcher_writes_to_no_strangers_file():
    with open("stranger", "w") as file:
        support.trace(*scripted("mark=1"),
                      env={"HEAPTRACE_JOURNAL": f"/proc/{os.getpid()}/fd/{file.fileno()}"})
    assert finished().calls() == 1 and Path("stranger").read_bytes() == b""


def test_a_killed_writer_is_reported():
    with started(LAUNCHER, *scripted("mark=5 pid wait"), env={}) as launcher:
        launcher.stdout.readline()
        os.kill(eventually(writer_of), signal.SIGKILL)
        assert "cut short" in launcher.communicate("\n")[1] and launcher.returncode == 0


def test_an_unwritable_file_does_not_stop_the_program():
    result = launch("-o", "absent/out.zst", *scripted("exit=4"), status=4)
    assert "No such file" in result.stderr and result.stderr.endswith("nothing was recorded\n")


def test_as_pid_1_it_keeps_the_recording_of_a_killed_program():
    support.run(*namespaces("--pid", "--fork", "--mount-proc"), LAUNCHER,
                *scripted("mark=100000 raise=9"), status=128 + 9)
    assert finished().calls() == 100_000


@pytest.mark.parametrize("size, exact", [("512K", 512 << 10), ("1m", 1 << 20), ("2MiB", 2 << 20),
                                         ("4096", 4096)])
def test_sample(size, exact):
    assert "estimated" in launch("--sample", size, *scripted("keep=100000")).stderr
    assert finished().records["#sample"] == [f"{exact:x}"]


def test_raw_then_interpret():
    launch("--raw", *scripted("mark=5"))
    assert "marked_site" not in finished("out.raw.zst").strings
    launch("--interpret", "out.raw.zst")
    assert finished().calls() == 5


def test_heaptracks_options():
    launch("--record-only", "--use-inject", "--output-file", "a.zst", *scripted("mark=5"))
    assert json.loads(launch("-a", "--format=json", "a.zst").stdout)["totals"]["allocations"] == 5


@pytest.mark.parametrize("words, hint", [
    ("", "usage:"),
    ("--bogus true", "unknown option --bogus"),
    ("-qx true", "unknown option -qx"),
    ("-o", "-o needs an argument"),
    ("--output= true", "needs a file name"),
    ("--interpret", "needs a recording"),
    ("--debug true", "gdb"),
    ("--asan true", "without -fsanitize"),
    *((f"--sample={size} true", "such as 512K")
      for size in ("", "0", "-1", "1.5M", "7X", "9" * 30)),
])
def test_usage_error(words, hint):
    result = launch(*words.split(), status=2)
    assert hint in result.stderr and result.stdout == "" and os.listdir() == []


def test_a_program_that_cannot_be_run():
    assert "cannot run absent: No such file" in launch("absent", status=127).stderr
    Path("data").touch()
    assert "Permission denied" in launch("./data", status=126).stderr
    assert recordings() == []


def test_the_manual_has_every_option_of_the_help():
    manual = (support.SOURCE / "man/heaptrace.1").read_text()
    options = re.findall(r"^ +(?:-\w, )?-(-[\w-]+)", launch("--help").stdout, re.M)
    assert len(options) > 5 and [option for option in options if f" {option}" not in manual] == []
    assert re.fullmatch(r"heaptrace [\d.]+\n", launch("--version").stdout)


@pytest.mark.parametrize("place", ["moved", "with space"])
def test_a_copied_tree_reached_through_a_link(place):
    tree = shutil.copytree(installed(), Path(place).resolve())
    Path("link").symlink_to(tree / "bin/heaptrace")
    assert str(tree) in support.run("./link", "cat", "/proc/self/maps").stdout
    assert finished().allocations > 0


def test_a_launcher_without_its_shim():
    shutil.copy(LAUNCHER, ".")
    assert "libheaptrace.so is missing" in support.run("./heaptrace", "true", status=1).stderr
