"""A program that starts under a seccomp filter runs, and is traced if the filter allows."""
import re
import resource
import signal
from pathlib import Path

import pytest

from lib import harness, support
from lib.harness import QUIET, finished, recordings
from lib.scans import only_refusal
from sandboxes.sandbox import documented, program, warnings

CALLS = documented()
NEEDED = CALLS["Recording"] | CALLS["Starting a writer"] | CALLS["The writer"]
EVERY = set().union(*CALLS.values())
ECHO = ["/bin/echo", "result"]


def command(way, action, calls, *target):
    """The shim sees the filter being installed only if the way is "exec"."""
    confine = [program("confine"), action, calls]
    preload = ["env", f"LD_PRELOAD={support.SHIM}"]
    return {"exec": preload + confine, "preload": confine + preload,
            "launcher": confine + [support.LAUNCHER, "-o", "out.zst"]}[way] + list(target)


def strace(*words):
    support.run("strace", "-f", "-qq", "-o", "calls", *words)
    return set(re.findall(r"^\d+ +(\w+)\(", Path("calls").read_text(), re.M))


@pytest.mark.parametrize("way", ["exec", "preload", "launcher"])
def test_the_program_survives_the_loss_of_any_call(way):
    # The manual says that an inherited filter must not kill for clone3.
    for call in sorted(EVERY - strace("env", *ECHO) - ({"clone3"} if way != "exec" else set())):
        for name in recordings():
            Path(name).unlink()
        result = support.run(*command(way, "kill", call, *ECHO), status=None)
        assert (result.returncode, result.stdout) == (0, "result\n"), call
        assert (f"forbids {call} " in result.stderr) == (call in NEEDED), (call, result.stderr)
        if call not in NEEDED:
            assert finished().command == "/bin/echo result", call
        elif way == "exec":
            assert re.search(f"forbids {call}[,;]", warnings(finished()))


def test_the_manual_lists_the_shims_table():
    table = (support.SOURCE / "preload/protocol/system_calls.c").read_text()
    table = re.sub(r"#else.*?#endif", "", table, flags=re.S)  # The names on other processors.
    rows = re.findall(r"^\t(?:CALL|ROW)\((\w+), ([A-Z_ |]+),", table, re.M)
    listed = set()
    for heading, need in [("Recording", "RECORDING"), ("Starting a writer", "START"),
                          ("The writer", "WRITER"), ("Plain libunwind", "LIBUNWIND"),
                          ("The launcher", "LAUNCHER"), ("Optional", "OPTIONAL")]:
        assert CALLS[heading] == {name for name, needs in rows if need in needs} - listed, heading
        listed |= CALLS[heading]
    page = (support.SOURCE / "man/libheaptrace.7").read_text()
    for heading, calls in CALLS.items():
        assert set(re.findall(r"\w+", page.split(f".It {heading}\n")[1].split("\n.")[0])) == calls


def test_the_manual_lists_every_call_that_is_made():
    sources = "".join(path.read_text() for path in support.SOURCE.glob("preload/shim/*/*.c"))
    in_source = set(re.findall(r"ht_syscall\(\s*SYS_([a-z_0-9]+)", sources))
    # Every program needs the first. The others are made only under a filter that the shim can read.
    assert in_source - {"exit_group", "fstat", "set_tid_address"} <= EVERY
    target = ["env", program("raw_forks")]
    made = strace(support.LAUNCHER, "--follow-children", "-o", "out.zst", *target)
    # The kernel itself makes these, after a signal.
    assert not made - strace(*target) - {"restart_syscall", "rt_sigreturn"} - EVERY


@pytest.mark.parametrize("way", ["exec", "preload", "launcher"])
def test_an_allow_list_of_the_manuals_calls_gives_names(way):
    rows = NEEDED | CALLS["Finding names"] | (CALLS["The launcher"] if way == "launcher" else set())
    allowed = rows | strace("env", program("raw_forks"))
    result = support.run(*command(way, "kill", ",".join(["only", *allowed]), program("raw_forks")))
    recording = finished()
    assert result.stdout == "result\n" and recording.calls() == 3005, warnings(recording)


def test_rotation_and_forks_need_no_more_than_the_allow_list():
    allowed = NEEDED | CALLS["Finding names"] | strace("sh", "-c", "(sleep 0); :")
    support.run(*command("preload", "kill", ",".join(["only", *allowed]), "/bin/sh", "-c",
                         "(sleep .2); :"), env={"HEAPTRACE_ROTATE": "20ms", "HEAPTRACE_FOLLOW": 1})
    finished()
    report = support.report("--with-children", "--by=process")
    assert len(report["groups"]) > 1 and report["complete"] and not report["warnings"]
    assert Path("out.part000002.zst").exists()


@pytest.mark.parametrize("way", ["exec", "preload", "launcher"])
@pytest.mark.parametrize("action, calls", [
    ("1", "process_vm_readv,ptrace,unshare,setns,mount"),  # As Docker's profile,
    ("38", "clone3,close_range"),  # which also sends programs back to the older calls.
    ("kill", "mincore,seccomp,ptrace,chroot,setuid,setgid,setresuid,setresgid,setgroups,capset,"
             "setrlimit,setpriority,sched_setaffinity,sched_setscheduler"),  # As a service has.
], ids=["refusals", "old-calls", "service"])
def test_the_usual_filters_allow_tracing(way, action, calls):
    result = support.run(*command(way, action, calls, program("raw_forks")))
    recording = finished()
    assert result.stdout == "result\n" and "seccomp" not in result.stderr
    assert (recording.calls(), recording.ending) == (3005, "exit")


@pytest.mark.parametrize("action", ["thread", "trap", "1", "38"])
@pytest.mark.parametrize("call", ["rt_sigprocmask", "clone", "getpid"])
def test_every_way_of_forbidding_is_noticed(action, call):
    result = support.run(*command("preload", action, call, *ECHO))
    assert result.stdout == "result\n" and f"forbids {call} " in result.stderr


def test_a_filter_against_all_new_processes():
    calls = "clone,clone3,fork,vfork"
    for way, settings in ("exec", {}), ("preload", {"HEAPTRACE_FORBIDDEN_CALLS": calls}):
        result = support.run(*command(way, "kill", calls, "env", *ECHO), env=settings)
        assert result.stdout == "result\n" and "forbids clone" in result.stderr


def test_the_trial_leaves_no_trace():
    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        resource.setrlimit(resource.RLIMIT_CORE, resource.getrlimit(resource.RLIMIT_CORE)[1:] * 2)

    look = ["grep", "-hE", "^(Sig|Shd)|^[0-9]", "/proc/self/status", "/proc/thread-self/children"]
    outputs = [support.run(*words, env=QUIET, preexec_fn=prepare).stdout for words in
               (look, command("preload", "kill", "mincore,setsid", *look))]
    untraced, traced = (re.sub(r"SigQ.*", "", output) for output in outputs)
    assert traced == untraced and [path.name for path in Path().iterdir()] == ["out.zst"]


def test_a_child_that_is_not_followed_makes_no_trial():
    script = f"{program('confine')} kill clone3,getpid,rt_sigprocmask,madvise /bin/echo result; :"
    result = support.trace("sh", "-c", script, env=QUIET)
    assert (result.stdout, result.stderr) == ("result\n", "")


@pytest.mark.parametrize("call", ["ptrace", "restart_syscall"])
def test_threads_are_not_stopped_for_a_scan_if_that_could_kill(call):
    support.run(*command("preload", "kill", call, harness.program("lib/programs/random_graph.c"), 1,
                         "exit"))
    assert "seccomp filter" in only_refusal()
