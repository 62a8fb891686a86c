"""The live view: in a real terminal, as summaries, and from the launcher."""
import contextlib
import itertools
import re
import signal
import time
from pathlib import Path

import pytest

from lib import support
from lib.harness import eventually, started
from lib.support import ANALYZER, LAUNCHER
from long_runs.services import service, service_program, site, tell
from long_runs.terminal import terminal

CLEAN_EXIT = "status=0"


def rows(shown, title):
    """The lines of the table with this title."""
    lines = itertools.dropwhile(lambda line: title not in line, shown.splitlines())
    return list(itertools.takewhile(str.strip, lines))[1:]


@pytest.mark.parametrize("settings", [{}, {"rotate": "300ms", "keep": 0}], ids=["one", "rotated"])
def test_it_follows_a_service_until_ctrl_c(settings):
    with service(**settings) as process, terminal() as shell:
        tell(process, "keep 2000")
        shell.run(ANALYZER, "--live")
        shell.wait_for("running", f"pid {process.pid}", "heap 2.01 MB", "RSS", "█ heap")
        for total in "3.00 MB", "4.00 MB", "5.00 MB":
            time.sleep(0.4)
            tell(process, "keep 1000")
            shown = shell.wait_for(total)
        assert re.match(r" +5.00 MB .* marked_site  check.h:\d+", rows(shown, "top sites")[0])
        assert ("  part " in shown) == bool(settings)
        shell.press("C-c")
        shell.wait_for("$", without="top sites")
        shell.press("echo status=$? $(stty -a | grep -ow -e -icanon -e -echo).", "Enter")
        shell.wait_for(CLEAN_EXIT + " .")
        assert (shell.says("alternate_on"), shell.says("cursor_flag")) == ("0", "1")


def test_keys_sort_open_callers_and_pause():
    with service() as process, terminal() as shell:
        shell.run(ANALYZER, "--live")
        tell(process, "keep 100000")
        shell.wait_for("100 MB")
        tell(process, "steady 1")
        eventually(lambda: "growing_site" in "".join(rows(shell.text(), "growing sites")[:1]))
        assert "marked_site" in rows(shell.text(), "by live bytes")[0]
        for key, title in ("g", "by growth"), ("c", "by calls"):
            shell.press(key)
            eventually(lambda t=title: "growing_site" in "".join(rows(shell.text(), t)[:1]))

        shell.press("l", "Enter")
        callers = rows(shell.wait_for("Esc back", "keeping_caller"), "callers")
        assert [row.split()[3] for row in callers[:2]] == ["marked_site", "keeping_caller"]
        shell.press("Escape")
        shell.wait_for("top sites")
        shell.press("Down", "Enter")
        shell.wait_for("grow_steadily", without="keeping_caller")

        shell.press("Left", "p")
        paused = shell.wait_for("paused", "top sites")
        tell(process, "release")
        time.sleep(1)
        assert shell.text() == paused
        shell.press("p")
        eventually(lambda: "growing_site" in "".join(rows(shell.text(), "by live bytes")[:1]))
        shell.press("q")
        shell.wait_for(CLEAN_EXIT)


def test_it_fits_whatever_size_the_terminal_takes():
    with service() as process, terminal() as shell:
        tell(process, "keep 2000", "steady 1")
        shell.run(ANALYZER, "--live")
        shell.wait_for("█ heap")
        shell.press("c")
        for columns, height in (1, 1), (200, 60), (5, 3), (40, 10):
            shell.resize(columns, height)
            time.sleep(0.3)
        lines = shell.wait_for("growing_site", "calls/s", without="█").splitlines()
        assert len(lines) == 10 and lines[-1].startswith("q quit")
        assert "…" not in lines[1] and lines[1].startswith("heap ")
        shell.resize(120, 40)
        assert shell.wait_for("█ heap", "growth").splitlines()[39].startswith("q quit")


def test_it_says_that_the_program_has_ended_and_stays():
    with terminal() as shell:
        with service() as process:
            tell(process, "keep 10")
            shell.run(ANALYZER, "--live")
            shell.wait_for("running")
        shell.wait_for("ended", "marked_site")
        with service() as process:
            shell.wait_for("running", f"pid {process.pid}", without="marked_site")


def test_names_cannot_send_escape_codes():
    hostile = "x\033]2;title\007\x9b2J\u009d2;title\u009c\033[31m\ny"
    support.run("objcopy", "-g", f"--redefine-sym=marked_site={hostile}", service_program(), "odd")
    with started("./odd", hostile) as process, terminal(columns=200) as shell:
        tell(process, "keep 100")
        shell.tmux("pipe-pane", "cat > sent")
        shell.run(ANALYZER, "--live")
        shown = shell.wait_for("100 kB")
        assert "2;title" in shown.splitlines()[0] and "2;title" in rows(shown, "top sites")[0]
        assert shell.says("pane_title") != "title"
        sent = eventually(lambda: b"top sites" in (seen := Path("sent").read_bytes()) and seen)
        assert not re.search(rb"\033\]2|\007|\xc2[\x80-\x9f]|\033\[31m", sent)
    summary = support.analyze("--live")
    assert "2;title" in summary and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", summary)


@pytest.mark.parametrize("settings", [{}, {"raw": 1}, {"sample": "4K", "rotate": "200ms"}], ids=str)
def test_summaries_come_at_intervals_and_end_with_the_recording(settings):
    with contextlib.ExitStack() as viewing:
        with service(**settings) as process:
            viewer = viewing.enter_context(started(ANALYZER, "--live", "--interval=100ms", env={}))
            tell(process, "steady 5")
            seen = set()
            while len(seen) < 3:
                assert (line := viewer.stdout.readline())
                if "growing sites" in line:
                    seen.add(line := viewer.stdout.readline())
                    assert "growing_site" in line and "+" in line
        rest = viewer.stdout.read()
        assert viewer.wait() == 0 and "  ended  " in rest and "\033" not in rest


def test_it_reads_each_byte_once():
    with contextlib.ExitStack() as viewing:
        with service() as process:
            tell(process, "keep 200000")
            viewer = viewing.enter_context(started(
                "strace", "-o", "calls", "-P", "out.zst", "-e", "read,pread64", "-f", ANALYZER,
                "--live", "--interval=50ms", env={}))
            for _ in range(5):
                tell(process, "release", "keep 50000")
                while "top sites" not in viewer.stdout.readline():
                    pass
                time.sleep(0.3)
        viewer.communicate()
    read = sum(map(int, re.findall(r"\) += (\d+)$", Path("calls").read_text(), re.M)))
    assert 0 <= read - Path("out.zst").stat().st_size < 100


def test_a_missing_file_is_named():
    assert "nowhere.zst" in support.run(ANALYZER, "--live", "nowhere.zst", status=1).stderr


CHATTY = "import time\nkept = []\nwhile True:\n" \
    "    print('chatter', flush=True); kept.append(bytes(100_000)); time.sleep(0.05)"


def test_the_launcher_shows_the_view_and_keeps_the_programs_output_off_it():
    with terminal() as shell:
        shell.run(LAUNCHER, "--live", "-o", "named.%p.zst", "/usr/bin/python3", "-c", CHATTY)
        assert not re.search("^ *chatter", shell.wait_for("running", "growing sites"), re.M)
        shell.press("q")
        shell.wait_for("the program runs on")
        shell.press("C-c")
        assert "allocations" in shell.wait_for("output is in", "heaptrace-analyze named.")
    log, = Path().glob("heaptrace-*.log")
    assert log.read_text().startswith("chatter\nchatter\n")
    assert "KeyboardInterrupt" in log.read_text()


def test_the_launchers_view_closes_when_the_program_ends():
    with terminal() as shell:
        shell.run(LAUNCHER, "--live", "sh", "-c", "until [ -e done ]; do sleep .1; done; exit 7")
        shell.wait_for("running")
        Path("done").touch()
        assert "output is in" not in shell.wait_for("status=7", "allocations", without="top sites")
    assert not list(Path().glob("*.log"))


def test_without_a_terminal_the_launcher_prints_summaries_beside_the_output():
    with started(LAUNCHER, "--live", service_program(), env={}) as launcher:
        tell(launcher, "keep 1000")
        while "marked_site" not in (line := launcher.stderr.readline()):
            assert line
        tell(launcher, "hello")
        out, said = launcher.communicate()
    assert launcher.returncode == 0 and out == "" and "allocations" in said


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_the_launcher_attaches_with_a_view_and_detaches_when_that_closes(key):
    with started(service_program(), env={}) as process, terminal() as shell:
        tell(process, "hello")
        shell.run(LAUNCHER, "--live", "-p", process.pid)
        shell.wait_for("since the attach")
        tell(process, "keep 3000")
        shell.wait_for("3.00 MB")
        shell.press(key)
        shell.wait_for("detached from", without="top sites")
        tell(process, "keep 5")
    assert site("marked_site")["allocations"] == 3000


def test_a_killed_launcher_leaves_no_view_behind():
    with started(LAUNCHER, "--live", service_program(), env={}) as launcher:
        while "top sites" not in launcher.stderr.readline():
            pass
        children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
        viewer, = (pid for pid in children if "analyze" in Path(f"/proc/{pid}/cmdline").read_text())
        launcher.send_signal(signal.SIGKILL)
        eventually(lambda: not Path(f"/proc/{viewer}/exe").exists())
        tell(launcher, "hello")


@pytest.mark.parametrize("command, reason", [
    ([LAUNCHER, "-o", "/dev/null/out.zst"], "nothing to show: cannot write"),
    (["env", "HEAPTRACE_UNWIND=odd", LAUNCHER], "no recording has begun"),
], ids=["writer", "shim"])
def test_the_launcher_says_why_there_is_no_view(command, reason):
    with terminal() as shell:
        shell.run(*command, "--live", "sleep", "100")
        shell.wait_for(reason)


def test_a_background_job_gets_summaries_and_is_not_stopped():
    with terminal() as shell:
        shell.press(f"{LAUNCHER} --live sleep 1 & wait $!; echo status=$?", "Enter")
        shell.wait_for("top sites", CLEAN_EXIT)
