"""exec, children, subreapers and PID 1."""
import os
import re
import signal
from pathlib import Path

import pytest

from lib import support
from lib.harness import (PRELOAD, eventually, finished, namespaces, program, recordings, scripted,
                         started)

FOLLOW = {"HEAPTRACE_FOLLOW": 1}


def calls_by_file():
    return {name: finished(name).calls() for name in recordings()}


def test_exec_hands_the_name_on_and_rotates_once():
    support.trace(*scripted("mark=9"))
    pid = int(support.trace(*scripted("pid mark=1 exec"), *scripted("mark=2 exec"),
                            *scripted("mark=3")).stdout)
    assert calls_by_file() == {"out.old.zst": 9, f"out.{pid}.1.zst": 1, f"out.{pid}.2.zst": 2,
                               "out.zst": 3}
    assert finished(f"out.{pid}.1.zst").ending == "exec"


def test_a_failed_exec_changes_nothing():
    support.trace(*scripted("mark=1 failed_exec mark=2"))
    assert calls_by_file() == {"out.zst": 3} and finished().ending == "exit"


@pytest.mark.parametrize("wrapper", [["env", "A=1"], ["nice"], ["sh", "-c", 'exec "$@"', "-"],
                                     ["bash", "-c", 'ls >/dev/null; exec "$@"', "-"],
                                     ["perl", "-e", "exec @ARGV"]], ids=lambda words: words[0])
def test_wrapper(wrapper):
    support.trace(*wrapper, *scripted("mark=7"))
    assert sorted(calls_by_file().values()) == [0, 7] and finished().calls() == 7


def test_cargo_run():
    Path("src").mkdir()
    Path("Cargo.toml").write_text('[package]\nname = "greeter"\nversion = "0.1.0"\n')
    Path("src/main.rs").write_text('fn main() { println!("{}", "hi".repeat(2)); }\n')
    assert support.trace("cargo", "run", "--offline", "--quiet").stdout == "hihi\n"
    recording = finished()
    assert recording.command.endswith("greeter") and "greeter::main" in recording.strings


@pytest.mark.parametrize("how", ["fork", "_Fork", "clone"])
def test_children_are_not_traced_by_default(how):
    support.trace(*scripted(f"keep=5 {how} mark=50 release end mark=1"))
    assert calls_by_file() == {"out.zst": 6} and finished().live_blocks() == 5


@pytest.mark.parametrize("follow", [0, 1])
def test_a_child_that_is_given_the_kernels_environment_is_still_a_child(follow):
    result = support.trace(*scripted("mark=1 fork exec_initial"), *scripted("mark=2 end"),
                           env={"HEAPTRACE_FOLLOW": follow})
    assert result.stderr.count("recording to") == 1
    assert sum(calls_by_file().values()) == 1 + 2 * follow


def test_the_report_counts_children_and_says_how_to_trace_them():
    child = f"{program('lib/programs/scripted_steps.c')} mark=50"
    support.trace("perl", "-e", f"system('{child}'); `{child}`; fork or exit; wait")
    assert recordings() == ["out.zst"]
    assert re.search(r"\b3 child.*(--follow-children|HEAPTRACE_FOLLOW)",
                     " ".join(support.analyze().split()))


@pytest.mark.parametrize("how", ["fork", "_Fork", "clone"])
def test_a_followed_child_releases_inherited_blocks(how):
    child = int(support.trace(*scripted(f"keep=5 {how} pid release keep=2 end mark=1"),
                              env=FOLLOW).stdout)
    name = f"out.scripted_steps.{child}.zst"
    assert calls_by_file() == {"out.zst": 6, name: 2}
    totals = support.report(name)["totals"]
    assert totals["peak_bytes"] == totals["leaked_bytes"] == 200


def test_followed_grandchildren_are_named_after_the_main_file():
    script = f"sh -c '{program('lib/programs/scripted_steps.c')} pid mark=4; :'; :"
    settings = FOLLOW | {"HEAPTRACE_OUTPUT": "build.zst"}
    grandchild = int(support.trace("bash", "-c", script, env=settings).stdout)
    files = calls_by_file()
    assert files[f"build.scripted_steps.{grandchild}.zst"] == sum(files.values()) == 4
    assert finished("build.zst").command.startswith("bash")


def test_a_followed_child_outlives_its_parent():
    script = scripted("mark=1 detach mark=2 pid wait mark=3 end")
    with started(*script, env=PRELOAD | FOLLOW) as parent:
        child = int(parent.stdout.readline())
        assert parent.wait() == 0 and finished().calls() == 1
        parent.communicate("\n")
    assert finished(f"out.scripted_steps.{child}.zst").calls() == 5


def test_an_untraced_child_does_not_keep_the_recording_open():
    with started(*scripted("mark=1 detach wait end raise=9")) as parent:
        assert parent.wait() == -signal.SIGKILL
        assert finished().calls() == 1


def test_a_subreaper_sees_no_child():
    support.trace(*scripted("subreaper mark=1 exec"),
                  *scripted("childless mark=2 sleep_ms=200 childless"))
    assert finished().calls() == 2


def test_the_first_place_in_a_new_pid_namespace_stays_the_programs():
    result = support.run(*namespaces("--pid"), "env", f"LD_PRELOAD={support.SHIM}",
                         *scripted("fork pid end"))
    assert result.stdout == "1\n" and "unshare --fork" in result.stderr


@pytest.mark.without_sanitizers(reason="ASan finds the bounds of the stack in /proc")
def test_the_program_is_named_without_proc():
    script = 'mount -t tmpfs none /proc && LD_PRELOAD=$0 "$@"'
    support.run(*namespaces("--mount"), "sh", "-c", script, support.SHIM, *scripted("mark=3"))
    assert finished().calls() == 3


def as_pid_1(script):
    return [*namespaces("--pid", "--fork", "--mount-proc"), "env", f"LD_PRELOAD={support.SHIM}",
            *scripted(script)]


@pytest.mark.parametrize("ending", ["exit", "_exit"])
def test_pid_1(ending):
    assert support.run(*as_pid_1(f"pid childless mark=100000 childless {ending}")).stdout == "1\n"
    assert finished().calls() == 100_000


def test_pid_1_execs():
    support.run(*as_pid_1("mark=1 exec"), *scripted("childless mark=2 sleep_ms=200 childless"))
    assert sorted(calls_by_file().values()) == [1, 2] and finished().calls() == 2


def test_pid_1_is_killed_and_takes_the_writer_along():
    with started(*as_pid_1("mark=1000 pid wait"), env={}) as process:
        process.stdout.readline()
        eventually(lambda: "marked_site" in support.run(support.ANALYZER, status=None).stdout)
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    assert support.report()["totals"]["allocations"] == 1000
