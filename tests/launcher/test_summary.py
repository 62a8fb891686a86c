"""The launcher's last lines are true of the run."""
import os
import re
import shlex
import stat
from pathlib import Path

import pytest

from lib import support
from lib.harness import (NOBODY, finished, installed, namespaces, program, scripted,
                         started, unprivileged)
from lib.support import LAUNCHER

PAUSED = ("--paused", "--signal=USR1")
IS_ROOT = os.getuid() == 0
# Only root can change its user. A user namespace cuts a process off from /proc in the same way.
AS_STRANGER = (["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
               if IS_ROOT else ["unshare", "--map-root-user"])


def summary(*arguments, launcher=LAUNCHER, **options):
    return support.run(launcher, *arguments, **options).stderr


def suggested(text):
    return [shlex.split(line)[1] for line in text.splitlines() if "heaptrace-analyze " in line]


def in_open_directory(*arguments):
    directory = unprivileged()["cwd"]
    directory.chmod(0o1777)
    return directory, summary(*arguments, launcher=installed() / "bin/heaptrace", cwd=directory)


def test_the_recordings_warnings_are_repeated():
    text = summary(*PAUSED, *scripted("mark=5"))
    assert re.findall("warning: (.*)", text) == support.report()["warnings"] != []


def test_a_warning_of_many_recordings_is_printed_once():
    text = summary("--follow-children", *PAUSED, *scripted("fork end fork end"))
    assert len(re.findall(r"warning: \S+ and 2 more: tracing was paused", text)) == 1


def test_totals_that_leave_blocks_out_say_so():
    assert "are left out" in summary(*scripted("mark=1"), env={"HEAPTRACE_ALLOCATORS": "libc"})
    assert "left out" not in summary(*scripted("mark=1"))


def test_a_program_that_another_user_runs():
    directory, text = in_open_directory(*AS_STRANGER, program("launcher/changing_user.c"))
    assert "changing_user: 1 allocations (1 temporary), peak 50.0 MB" in text
    assert "only" not in text
    assert support.report(directory / suggested(text)[0])["totals"]["peak_bytes"] == 50_000_000


def test_the_child_of_a_program_that_has_changed_its_user():
    _, text = in_open_directory("--follow-children", program("launcher/changing_user.c"),
                                NOBODY if IS_ROOT else os.getuid())
    assert re.search(r"50.0 MB +1  out.changing_user.\d+.zst", text) and "child proc" not in text


def test_a_program_in_another_pid_namespace():
    text = summary("--follow-children", *namespaces("--pid", "--fork", "--mount-proc"),
                   *scripted("hold=3000000"))
    assert re.search(r"3.00 MB +1  out.scripted_steps.1.zst", text)


def test_the_reason_why_the_program_after_exec_has_no_recording():
    text = summary("env", "HEAPTRACE_OUTPUT=absent/out.zst", "true")
    assert re.search("only env was recorded.*No such file", text) and "static" not in text


def test_only_the_runs_own_processes_can_find_the_public_journal():
    script = 'j=$HEAPTRACE_PUBLIC_JOURNAL; echo $j; stat -c %a $j "${j%/*}"'
    path, *modes = support.run(LAUNCHER, "sh", "-c", script).stdout.split()
    assert modes == ["622", "711"] and len(Path(path).name) == 32
    assert not Path(path).parent.exists()


def test_a_writer_takes_no_other_file_for_the_public_journal():
    Path("stranger").touch(stat.S_IRUSR | stat.S_IWUSR)
    support.trace(*scripted("mark=1"), env={"HEAPTRACE_PUBLIC_JOURNAL": Path("stranger").resolve()})
    assert finished().calls() == 1 and Path("stranger").read_bytes() == b""


@pytest.mark.parametrize("options", [[], ["--follow-children"]])
def test_a_program_in_the_background(options):
    script = f"exec 3<&0; {shlex.join(map(str, scripted('mark=1 pid wait')))} <&3 2>&- &"
    with started(LAUNCHER, *options, "sh", "-c", script, env={}) as launcher:
        child = int(launcher.stdout.readline())
        assert launcher.wait() == 0
        text = launcher.stderr.read()
    assert ("--follow-children traces them" in text) == (not options) and "cut short" not in text
    if options:
        # On a very busy machine it may not have got as far as its exec.
        assert "(still running)" in text or "still starting" in text
        assert finished(f"out.scripted_steps.{child}.zst").calls() == 1


def test_children_of_the_program_before_exec_are_counted():
    assert "not traced (1 of them)" in summary("sh", "-c", "/bin/true; exec /bin/true")


def test_a_followed_child_that_cannot_be_traced():
    text = summary("--follow-children", "sh", "-c", "env -i /bin/true; :")
    assert "no recording of their program (1 of them)" in text and "traces them" not in text


@pytest.mark.parametrize("command, says", [
    (["rm", "out.zst"], "rm is not at out.zst"), (["-o", "/dev/null", "true"], "0 allocations")])
def test_no_command_is_suggested_for_a_file_that_is_not_there(command, says):
    text = summary(*command)
    assert says in text and not suggested(text) and "cut short" not in text


def test_a_killed_program_that_records_to_a_device():
    text = summary("-o", "/dev/null", *scripted("mark=5 raise=9"), status=-9)
    assert "5 allocations" in text and "cut short" not in text


def test_a_script_whose_interpreter_is_missing():
    Path("script").write_text("#!/absent\n")
    Path("script").chmod(0o755)
    assert "interpreter" in summary("./script", status=127)
