"""heaptrace -p: what is recorded, and that the program comes to no harm.

HT_FULL=1 makes 200 rounds of each kind.
"""
import os
import platform
import random
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from lib import harness, support
from lib.attaching import (BURST, KEPT, attach_briefly, attach_target, attached, descriptors,
                           launch, mappings, running, status, tell)

ROUNDS = 200 if harness.FULL else 8
SIGNED_RETURNS = ["-mbranch-protection=pac-ret+leaf"] if platform.machine() == "aarch64" else []


def check_burst(bursts=1, path="out.zst", ending="detach"):
    recording = harness.finished(path)
    assert (recording.calls(), recording.live_blocks()) == (bursts * BURST, KEPT)
    assert recording.ending == ending and recording.records["A"]
    assert not any("too high" in line for line in recording.records["#warning"])
    return recording


@pytest.mark.parametrize("arguments", ["0", "8", "1 spin", "3 loading"])
def test_rounds_count_exactly_and_leave_nothing_behind(arguments):
    support.build("attach/late_plugin.c", "-shared", "-fPIC", output="plugin.so")
    with attach_target(*arguments.split()) as process:
        files, sizes = descriptors(process), []
        for _ in range(ROUNDS):
            signal.alarm(support.TIMEOUT)
            with attached(process):
                assert status(process, "TracerPid") == "0"
                tell(process, "b")
            tell(process, "bh")
            recording = check_burst()
            assert all("serve" in stack and "_start" in stack for stack in recording.callers())
            assert recording.live_blocks("churn") <= 64 + 2 * 9
            assert "memfd:" not in mappings(process)
            sizes.append(int(status(process, "VmSize")))
        assert "loading" in arguments or descriptors(process) == files
        # Each of 9 threads keeps the addresses of its last ring, which is at most 2 MiB.
        assert sizes[-1] - sizes[ROUNDS // 2] <= (0 if arguments == "0" else 20 << 10)


def test_every_reader_takes_the_recording():
    with attach_target(2) as process, attached(process) as launcher:
        tell(process, "b")
    assert "attached period" in launcher.said and "heaptrace-analyze out.zst" in launcher.said
    assert "attach" in support.analyze("out.zst")
    report = support.report("out.zst")
    assert report["complete"] and report["totals"]["allocations"] == check_burst().allocations
    printed = support.run("heaptrack_print", "out.zst")
    assert f"calls to allocation functions: {report['totals']['allocations']} " in printed.stdout


def test_old_and_new_threads_have_records_and_true_stacks():
    with attach_target(4) as process:
        tell(process, "b")
        with attached(process, env={"HEAPTRACE_UNWIND": "verify"}):
            tell(process, "tb")
            time.sleep(0.1)
    recording = check_burst(2)
    threads = [line.split() for line in recording.records["#thread"]]
    assert len({thread[0] for thread in threads}) == len({thread[1] for thread in threads}) > 2
    assert ["1", f"{process.pid:x}", "0", "0"] in threads
    assert [thread[2] for thread in threads].count("1") == 1
    compared, differing = recording.records["#verified"][-1].split()
    assert int(compared, 16) >= 2 * BURST and differing == "0"


def test_libraries_loaded_later_are_covered_from_their_constructors():
    support.build("attach/late_plugin.c", "-shared", "-fPIC", output="plugin.so")
    with attach_target(0) as process:
        for _ in range(2):
            with attached(process):
                tell(process, "lll")
            tell(process, "l")
            recording = harness.finished()
            assert (recording.calls("plugin_start"), recording.calls("plugin_work")) == (3, 150)
            assert recording.live_blocks("plugin_start") == 0
            assert recording.live_blocks("plugin_work") == 0


@pytest.mark.parametrize("flags", ["-no-pie -fno-pie", "-fno-plt", "-Wl,-z,now,-z,relro",
                                   "-Wl,-z,lazy,--hash-style=sysv", "-ljemalloc",
                                   "-ltcmalloc_minimal", "-lmimalloc",
                                   "-l:libjemalloc_pic.a -lm -lstdc++"])
def test_ways_of_linking(flags):
    with attach_target(2, flags=tuple(flags.split())) as process:
        for _ in range(2):
            with attached(process):
                tell(process, "bt")
            tell(process, "b")
            check_burst(2)


def test_loader_run_as_the_program_and_program_deleted():
    shutil.copy(harness.program("lib/programs/attach_target.c"), "gone")
    loader = re.search(r"interpreter: (.*)]", support.run("readelf", "-l", "gone").stdout)[1]
    with running(loader, "./gone", 1) as process, attached(process):
        tell(process, "b")
    check_burst()
    with running("./gone", 1) as process:
        Path("gone").unlink()
        with attached(process):
            tell(process, "b")
    check_burst()


def test_releases_that_bypass_the_hooks_are_noticed():
    with attach_target(0) as process, attached(process):
        tell(process, "p")
    recording = harness.finished()
    assert recording.calls() == BURST and recording.live_blocks() < 3
    assert any("leaks and peaks are too high" in line for line in recording.records["#warning"])


def test_main_thread_may_have_ended():
    with attach_target(2, "headless") as process:
        harness.eventually(lambda: status(process, "State") == "Z")
        with attached(process):
            tell(process, "b")
    check_burst()


def test_duration_ends_the_recording_and_options_apply():
    Path("elsewhere").mkdir()
    with attach_target(1, cwd="elsewhere") as process:
        result = support.run(support.LAUNCHER, "-q", "--pid", process.pid, "--duration", "0.2s",
                             "--sample=1K", "-o", "%p.zst")
    recording = harness.finished(f"{process.pid}.zst")
    assert result.stderr == "" and recording.times[-1] >= 200
    assert recording.records["#sample"] == ["400"] and recording.command.endswith(" 1")


def test_forked_child_is_unharmed_and_not_recorded():
    with attach_target(2) as process, attached(process):
        tell(process, "fb")
    check_burst()


def test_program_may_exit_while_attached():
    with attach_target(2) as process, attached(process, ending=None) as launcher:
        tell(process, "b")
        process.stdin.close()
        process.stdin = None
    assert "has ended" in launcher.said
    check_burst(ending="exit")


def test_program_may_exec_while_attached():
    with attach_target(0) as process:
        with attached(process, ending=None):
            tell(process, "b")
            process.stdin.write("e")
            process.stdin.flush()
            assert process.stdout.read(1) == "r"
        check_burst(ending="exec")
        with attached(process):
            tell(process, "b")
    check_burst()


def test_recording_belongs_to_whoever_attaches():
    launcher = harness.installed() / "bin" / "heaptrace"
    with attach_target(1, **harness.unprivileged()) as process, \
            attached(process, launcher=launcher):
        tell(process, "b")
        writer = harness.eventually(harness.writer_of) if os.getuid() == 0 else process.pid
        assert f"Uid:\t{status(process, 'Uid')}\t" in Path(f"/proc/{writer}/status").read_text()
    check_burst()
    assert Path("out.zst").stat().st_uid == os.getuid()


def test_preloaded_shim_that_records_nothing_is_used():
    with attach_target(1, env=harness.PRELOAD | {"HEAPTRACE_RUN": "1:1:"}) as process:
        for _ in range(2):
            with attached(process):
                tell(process, "b")
            tell(process, "b")
            check_burst()


def wake(process, way):
    if way in ("read", "poll", "epoll"):
        process.stdin.write("x")
    else:
        process.send_signal(signal.SIGUSR1)


def waiting_in(way, *flags):
    return running(harness.program("attach/waiting_thread.c", *flags), way)


def await_wait(process, way):
    harness.eventually(lambda: way in ("spin", "copy") or status(process, "State") == "S")


WAYS = ["read", "poll", "epoll", "sleep", "marked_sleep", "futex", "socket", "sigsuspend",
        "sigwait", "spin", "copy"]


@pytest.mark.parametrize("way", WAYS)
def test_interrupted_thread_notices_nothing(way):
    with waiting_in(way) as process:
        for _ in range(2):
            await_wait(process, way)
            with attached(process):
                await_wait(process, way)
        await_wait(process, way)
        wake(process, way)


@pytest.mark.parametrize("way", ["loader", "handler"])
def test_unsafe_thread_is_left_alone_until_it_comes_out(way):
    with waiting_in(way, *SIGNED_RETURNS) as process:
        await_wait(process, way)
        with launch(process, "--duration=1ms") as launcher:
            time.sleep(0.5)
            assert launcher.poll() is None and "libheaptrace" not in mappings(process)
            process.stdin.write("x")
            process.stdin.flush()
            assert launcher.wait() == 0, launcher.stderr.read()
        process.stdin.write("x")


def test_sleep_does_not_begin_again():
    with waiting_in("short_sleep") as process:
        harness.eventually(lambda: attach_briefly(process, status=None) and
                           process.poll() is not None)


@pytest.mark.parametrize("way", ["read", "sleep", "spin"])
def test_launcher_killed_during_an_injected_call(way):
    delays = random.Random(9)
    with waiting_in(way) as process:
        attach_briefly(process)
        for _ in range(ROUNDS):
            with launch(process, "--duration=1ms") as launcher:
                while launcher.poll() is None and status(process, "SigBlk")[0] != "f":
                    time.sleep(0.0002)
                time.sleep(delays.uniform(0, 0.01))
                launcher.kill()
            harness.eventually(lambda: status(process, "SigBlk")[0] != "f")
        await_wait(process, way)
        wake(process, way)


def meddling(*flags):
    return {"LD_PRELOAD": harness.program("attach/meddling_tracer.c", "-shared", "-fPIC", *flags)}


def attach_and_die(process):
    """Whether the launcher was killed, one step further on than the last."""
    result = attach_briefly(process, "-q", env=meddling(), status=None)
    harness.eventually(lambda: status(process, "SigBlk")[0] != "f")
    harness.eventually(lambda: harness.is_at_rest("out.zst"))
    assert result.returncode in (0, -signal.SIGKILL) or process.poll() is not None, result.stderr
    return result.returncode == -signal.SIGKILL


@pytest.mark.parametrize("way", ["read", "poll", "marked_sleep", "futex", "spin"])
def test_launcher_killed_at_each_step(way):
    with waiting_in(way) as process:
        attach_briefly(process)
        while attach_and_die(process):
            signal.alarm(support.TIMEOUT)
            assert process.poll() is None, process.stdout.read()
        assert Path("deaths").read_text().count("\n") > 20
        await_wait(process, way)
        wake(process, way)


@pytest.mark.parametrize("way", ["sleep", "futex", "socket"])
def test_signal_that_comes_meanwhile_ends_the_wait(way):
    with waiting_in(way) as process:
        await_wait(process, way)
        attach_briefly(process, env=meddling("-DWAKE"))


def test_killed_launcher_ends_the_recording_and_attaching_works_again():
    with attach_target(4) as process:
        with attached(process, ending=signal.SIGKILL):
            tell(process, "b")
        check_burst()
        tell(process, "b" * 100)
        with attached(process, ending=signal.SIGTERM):
            tell(process, "b")
        tell(process, "h")
    check_burst()
