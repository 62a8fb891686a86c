"""A program that installs a seccomp filter runs on, and is traced for as long as that allows."""
import os

import pytest

from lib import support
from lib.harness import QUIET, finished, recordings
from sandboxes.sandbox import GENEROUS, TIGHT, documented, program, warnings

FOLLOW = {"HEAPTRACE_FOLLOW": 1}
GLIBC = tuple(map(int, os.confstr("CS_GNU_LIBC_VERSION").split()[1].split(".")[:2]))
UNLESS_FORK_NEEDS_IT = "rt_sigprocmask," if GLIBC < (2, 41) else ""


def trace(*scenario, **settings):
    result = support.trace(program("own_filters"), *scenario, env=QUIET | settings)
    assert result.stdout == "result\n"
    return result.stderr


@pytest.mark.parametrize("scenario, calls", [
    (["plain", "kill", GENEROUS], 2000),
    (["plain", "log", TIGHT], 2000),
    (["stacked", "trap", "mincore"], 3000),
    (["then_threads", "kill", "sched_getaffinity,mincore,prctl,clock_gettime,prlimit64"], 4000),
    (["by_arguments"], 4000),
    (["rejected"], 2000),
    (["own_call_is_refused"], 2000),
    (["in_vfork_child", "kill", "rt_sigprocmask,clone3,getpid"], 3000),
], ids=lambda value: value[0] if isinstance(value, list) else "")
def test_a_filter_that_allows_tracing_changes_nothing(scenario, calls):
    assert trace(*scenario) == ""
    recording = finished()
    assert (recording.calls(), recording.ending, warnings(recording)) == (calls, "exit", "")


def test_exec_by_syscall_passes_the_verdict_on():
    assert "forbids clone" in trace("then_exec_by_syscall", "kill", "clone,clone3")


def test_the_documented_calls_suffice():
    needed = ",".join(documented()["Recording"])
    assert trace("plain", "kill", f"only,{needed},write,newfstatat,fstat,brk,exit_group") == ""
    assert finished().calls() == 2000


@pytest.mark.parametrize("call", sorted(documented()["Recording"]))
def test_each_documented_call_is_needed(call):
    assert f"forbids {call} " in trace("plain", "kill", call)


@pytest.mark.parametrize("scenario, calls, reason", [
    *[(["plain", action, TIGHT], 1000, "rt_sigprocmask, futex, getpid, gettid, tgkill")
      for action in ("kill", "thread", "trap", "trace", "1", "0")],
    (["stacked", "kill", "gettid"], 2000, "forbids gettid"),
    (["by_prctl"], 1000, "forbids rt_sigprocmask"),
    (["by_syscall_prctl"], 1000, "forbids rt_sigprocmask"),
    (["by_handle"], 1000, "forbids rt_sigprocmask"),
    (["strict"], 1000, "strict mode"),
    (["one_thread", "kill", "getpid,prctl,mincore"], 1000, "forbids getpid"),
    (["then_threads", "kill", "gettid,prctl,sched_getaffinity"], 1000, "forbids gettid"),
    (["then_fork", "kill", f"{UNLESS_FORK_NEEDS_IT}getpid,munmap"], 1000,
     f"forbids {UNLESS_FORK_NEEDS_IT.rstrip(',') or 'getpid'}"),
], ids=lambda value: "-".join(value[:2]) if isinstance(value, list) else "")
def test_the_recording_ends_before_a_filter_that_forbids_tracing(scenario, calls, reason):
    said = trace(*scenario, **FOLLOW)
    recording = finished()
    assert reason in said and said.count("\n") == 1 and reason in warnings(recording)
    assert recording.calls() == calls and recordings() == ["out.zst"]


@pytest.mark.parametrize("unwind", ["fast", "libunwind"])
def test_a_filter_lands_on_threads_that_are_inside_the_shim(unwind):
    for _ in range(3):
        said = trace("all_threads", "kill", "getpid,gettid,tgkill,mincore", HEAPTRACE_UNWIND=unwind)
        assert "forbids getpid" in said and finished().calls() >= 19000


@pytest.mark.parametrize("scenario", ["then_fork", "then_spawn"])
@pytest.mark.parametrize("call, is_followed", [("mincore", True), ("memfd_create", False)])
def test_a_child_is_followed_if_the_filter_allows(scenario, call, is_followed):
    said = trace(scenario, "kill", call, **FOLLOW)
    assert said == "" if is_followed else f"forbids {call}" in said
    assert len(recordings()) == 1 + is_followed and finished().calls() == 2000


def test_the_launcher_passes_the_output_on_and_sums_up():
    result = support.run(support.LAUNCHER, "-o", "out.zst", program("own_filters"), "plain", "kill",
                         TIGHT)
    assert result.stdout == "result\n" and "allocations" in result.stderr
    assert "cut short" not in result.stderr and "seccomp" in support.report()["warnings"][0]
