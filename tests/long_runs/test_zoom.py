"""Attaching to a sampled process, which records every call for a while."""
import contextlib
import os
import signal
import time

import pytest

from lib import attaching, harness, support
from lib.harness import PRELOAD, eventually, program, started
from lib.recording import Recording
from long_runs.ledgers import add_up, ledger_command, ledgers, recorded
from long_runs.services import MARKED_SIZE, parts, service, service_program, site, tell

SAMPLED = PRELOAD | harness.QUIET | {"HEAPTRACE_SAMPLE": "64K"}


@contextlib.contextmanager
def zoomed(process, name="zoom.zst", ending=signal.SIGINT):
    with attaching.launch(process, "-o", name) as launcher:
        try:
            assert f"zoomed in on {process.pid}" in (line := launcher.stderr.readline()), line
            yield launcher
        finally:
            if ending:
                launcher.send_signal(ending)
        launcher.said = launcher.stderr.read()


def figures(name, path):
    found = site(name, path)
    return found["allocations"], found["leaked_bytes"]


def test_every_call_is_recorded_for_a_while_and_sampling_goes_on():
    with service(sample="64K") as process:
        tell(process, "keep 20000", "thread")
        before = attaching.descriptors(process)
        for name in "first.zst", "second.zst":
            with zoomed(process, name) as launcher:
                tell(process, "churn 100000", "release", "keep 20000", "resize 7", "map 4096000")
            assert launcher.returncode == 0 and "sampling of" in launcher.said
            tell(process, "churn 30000")
        assert attaching.descriptors(process) == before

    for name in "first.zst", "second.zst":
        assert harness.finished(name).ending == "detach"
        assert figures("marked_site", name) == (120_000, 20_000 * MARKED_SIZE)
        assert figures("resizing_site", name) == (7, 100)
        report = support.report(name)
        assert not report["warnings"] and "idler" in [entry["name"] for entry in report["threads"]]
        assert site("marked_site", name)["temporary"] == 100_000
        assert "mapping_site" in support.analyze("--memory", name)
        assert "keeping_caller" in support.run("heaptrack_print", name).stdout
    calls, live = figures("marked_site", "out.zst")
    assert calls == pytest.approx(320_000, rel=0.1)
    assert live == pytest.approx(20_000 * MARKED_SIZE, rel=0.3)
    assert Recording("out.zst").allocations < 10_000 and not support.report()["warnings"]


def test_a_duration_and_the_default_name_leave_the_sampled_recording_alone():
    with service(sample="64K") as process:
        tell(process, "steady 1")
        said = support.run(support.LAUNCHER, "-p", process.pid, "--duration", "300ms").stderr
    other, = set(harness.recordings()) - {"out.zst"}
    assert other in said and site("growing_site", other)["allocations"] > 0
    assert harness.finished().ending == "exit" and support.report()["sample_bytes"] == 65536


def test_eight_threads_are_recorded_exactly_to_the_programs_exit():
    with started(*ledger_command(50_000), "wait", env=SAMPLED) as process:
        eventually(lambda: os.path.exists("ledger"))
        with zoomed(process, ending=None) as launcher:
            assert process.communicate() == ("\n", "")
    assert launcher.returncode == 0 and "has ended" in launcher.said
    assert harness.finished("zoom.zst").ending == "exit"
    assert recorded("zoom.zst") == add_up(after for after, _ in ledgers())
    assert not support.report("zoom.zst")["warnings"]


def test_zooms_into_busy_threads_miss_no_release():
    with started(*ledger_command(0), env=SAMPLED) as process:
        process.stdout.readline()
        for _ in range(8):
            support.run(support.LAUNCHER, "-p", process.pid, "--duration=30ms", "-o", "zoom.zst")
            report = support.report("zoom.zst")
            assert report["totals"]["allocations"] and not report["warnings"]


def test_libraries_are_named_and_both_recordings_may_rotate():
    plugin = program("long_runs/plugin.c", "-shared", "-fPIC")
    with service(sample="64K", rotate="20ms") as process:
        tell(process, f"plugin {plugin}")
        with attaching.launch(process, "-o", "zoom.zst", "--rotate=20ms") as launcher:
            launcher.stderr.readline()
            for _ in range(3):
                tell(process, f"plugin {plugin}", "keep 10")
                time.sleep(0.05)
            launcher.send_signal(signal.SIGINT)
            launcher.stderr.read()
    assert parts("zoom") and site("plugin_site", "zoom.zst", "--all-parts")["allocations"] == 3


def test_a_sampling_attach_can_be_zoomed_into():
    with started(service_program(), env={}) as process:
        tell(process, "hello")
        with attaching.attached(process, "--sample=64K"), zoomed(process):
            tell(process, "keep 77")
    assert figures("marked_site", "zoom.zst") == (77, 77 * MARKED_SIZE)


@pytest.mark.parametrize("victim", ["launcher", "writer", "stopped writer"])
def test_the_program_and_its_sampling_outlive_a_zoom_that_fails(victim):
    with service(sample="64K") as process:
        with zoomed(process, ending=None) as launcher:
            tell(process, "churn 1")
            eventually(lambda: "marked_site" in support.analyze("zoom.zst", status=None))
            writer = harness.writer_of("zoom.zst")
            os.kill(launcher.pid if victim == "launcher" else writer,
                    signal.SIGSTOP if victim == "stopped writer" else signal.SIGKILL)
            tell(process, "churn 300000")
            if victim == "stopped writer":
                os.kill(writer, signal.SIGCONT)
        eventually(lambda: harness.is_at_rest("zoom.zst"))
        time.sleep(0.1)
        with zoomed(process, "again.zst"):
            tell(process, "churn 5")
    assert figures("marked_site", "again.zst") == (5, 0)
    assert figures("marked_site", "out.zst")[0] == pytest.approx(300_000, rel=0.1)
    assert bool(support.report("zoom.zst")["warnings"]) == (victim != "launcher")


def test_a_killed_program_leaves_both_recordings_whole():
    with started(service_program(), env=SAMPLED) as process:
        tell(process, "hello")
        with zoomed(process, ending=None):
            tell(process, "keep 9")
            process.kill()
    assert harness.finished("zoom.zst").ending == harness.finished().ending == "killed"
    assert figures("marked_site", "zoom.zst")[0] == 9


def test_refusals_say_what_to_do_and_change_nothing():
    def refusal(*arguments):
        return attaching.attach_briefly(process, *arguments, status=1).stderr

    with service(sample="64K") as process:
        assert "leave out --sample" in refusal("--sample=1K")
        assert "nowhere" in refusal("-o", "/dev/null/nowhere/zoom.zst")
        with zoomed(process):
            assert "end that one first" in refusal()
            tell(process, "churn 3")
    assert figures("marked_site", "zoom.zst") == (3, 0)
    assert harness.recordings() == ["out.zst", "zoom.zst"]


def test_a_pause_applies_to_the_zoom_too():
    with service(sample="64K", signal="USR2") as process, zoomed(process):
        tell(process, "resize 1", "keep 3")
        process.send_signal(signal.SIGUSR2)
        tell(process, "hello", "keep 50", "resize 2")
    assert figures("marked_site", "zoom.zst") == (3, 3 * MARKED_SIZE)
    assert figures("resizing_site", "zoom.zst") == (1, 0)


def test_a_zoom_says_so_if_the_sampled_recording_ends_first():
    with started(service_program(), env=SAMPLED) as process:
        tell(process, "hello")
        with zoomed(process, ending=None) as launcher:
            os.kill(harness.writer_of(), signal.SIGKILL)
        tell(process, "churn 100000")
    assert "ends early" in launcher.said and "goes on" not in launcher.said
    assert harness.finished("zoom.zst").ending == "detach"
