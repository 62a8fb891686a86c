"""Rotated recordings: each part alone, all parts together, and their files."""
import itertools
import os
import random
import re
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

from lib import attaching, harness, support
from lib.harness import FULL, PRELOAD, eventually, program, scripted, started
from lib.recording import Recording
from long_runs.ledgers import add_up, ledger_command, ledgers, recorded
from long_runs.services import (MARKED_SIZE, next_part, parts, service, service_program, site,
                                status_bytes, tell)


@pytest.mark.parametrize("limit", ["20ms", "100K"])
def test_all_parts_give_the_programs_own_totals(limit):
    result = support.run(support.LAUNCHER, "--rotate", limit, *ledger_command(50_000))
    assert len(parts()) > 2
    assert recorded(*parts(), "out.zst") == add_up(after for after, _ in ledgers())
    assert recorded("--all-parts") == recorded("out.zst", *reversed(parts()), parts()[0])
    report = support.report("--all-parts")
    totals = report["totals"]
    assert report["complete"] and not report["warnings"] and report["ending"] == "exit"
    assert f"{totals['allocations']:,} allocations" in result.stderr
    assert "out.zst --all-parts" in result.stderr
    assert sum(thread["allocations"] for thread in report["threads"]) == totals["allocations"]

    alone = [support.report(name)["totals"] for name in [*parts(), "out.zst"]]
    for key in "allocations", "allocated_bytes":
        assert sum(part[key] for part in alone) == totals[key]
    assert max(part["peak_bytes"] for part in alone) == totals["peak_bytes"]
    assert alone[-1]["leaked_bytes"] == totals["leaked_bytes"]


@pytest.mark.parametrize("seed", range(50 if FULL else 6))
def test_killed_at_a_random_moment(seed):
    with started(*ledger_command(0), env=PRELOAD | {"HEAPTRACE_ROTATE": "10ms"}) as process:
        process.stdout.readline()
        time.sleep(random.Random(seed).uniform(0.05, 0.3))
        process.kill()
    eventually(lambda: harness.is_at_rest("out.zst") and not harness.writer_of())
    assert recorded("--all-parts") in map(add_up, itertools.product(*ledgers()))


@pytest.mark.parametrize("seed", range(50 if FULL else 6))
def test_the_writer_killed_at_a_random_moment_leaves_every_file_readable(seed):
    with started(*ledger_command(0), env=PRELOAD | {"HEAPTRACE_ROTATE": "10ms"}) as process:
        writer = eventually(harness.writer_of)
        process.stdout.readline()  # The first parts can be from before any allocation.
        next_part()
        time.sleep(random.Random(seed).uniform(0, 0.1))
        os.kill(writer, signal.SIGKILL)
        assert "the writer was killed" in process.stderr.readline() + process.stderr.readline()
    assert all(support.report(name)["complete"] for name in parts())
    assert support.report()["totals"]["leaked_bytes"] > 0
    assert "gap" not in " ".join(support.report("--all-parts")["warnings"])


def test_a_full_disk_leaves_the_finished_parts_and_no_litter():
    os.mkdir("disk")
    script = """mount -t tmpfs -o size=1m none disk && cd disk && "$@" && cp -r . ../copy"""
    result = support.run(*harness.namespaces("--mount"), "sh", "-c", script, "-", support.LAUNCHER,
                         "--rotate=100K", program("long_runs/shared_ledger.c"), "../ledger",
                         50_000, 3000)
    assert "No space left" in result.stderr
    os.chdir("copy")
    assert len(parts()) > 2 and sorted(os.listdir()) == [*parts(), "out.zst"]
    assert all(Recording(name).ending == "rotation" for name in parts())
    assert support.report("--all-parts")["totals"]["allocations"] > 0


def test_each_part_opens_in_heaptrack_print_with_the_same_live_bytes():
    support.trace(*ledger_command(20_000), env={"HEAPTRACE_ROTATE": "100K"})
    for name in [*parts()[:3], "out.zst"]:
        strict = harness.finished(name)
        totals = support.report(name, "--disable-builtin-suppressions")["totals"]
        assert (strict.live_bytes, strict.peak_bytes) == \
            (totals["leaked_bytes"], totals["peak_bytes"])
        printed = support.run("heaptrack_print", name)
        assert printed.stderr == "" and "resize" in printed.stdout
        assert f"calls to allocation functions: {strict.allocations} " in printed.stdout


def test_a_part_begins_with_the_blocks_threads_and_mappings_that_are_live():
    with service(rotate="100ms") as process:
        tell(process, "keep 500", "thread", "map 30000000", "resize 3")
        time.sleep(0.3)
        next_part()
        quiet = next_part()
        tell(process, "resize 10")
    figures = site("marked_site", quiet)
    assert (figures["allocations"], figures["leaked_bytes"]) == (0, 500 * MARKED_SIZE)
    assert figures["live_blocks"] == 500 and figures["allocated_bytes"] == 0
    report = support.report(quiet, "--memory")
    assert "idler" in [thread["name"] for thread in report["threads"]]
    assert "--all-parts adds the others" in " ".join(report["scope"])
    assert "glibc" in " ".join(report["allocators"])
    assert "mapping_site" in support.analyze(quiet, "--memory")
    assert support.analyze("--memory", *parts(), "out.zst").count("mapping_site") == 1
    for arguments, calls in ([quiet], 0), (["--all-parts"], 1):
        mapped = site("mapping_site", "--pages-as-heap", *arguments)
        assert mapped["allocations"] == calls and 0 <= mapped["leaked_bytes"] - 30_000_000 < 70_000
    assert harness.finished().records["#realloc"]


@pytest.mark.parametrize("view", ["--tree", "--bottom-up", "--growth", "--histogram", "--threads",
                                  "--site=marked_site", "--format=heaptrack", "--format=html",
                                  "--format=massif", "--format=svg"])
def test_views_cope_with_blocks_that_have_no_calls(view):
    with service(rotate="50ms") as process:
        tell(process, "keep 500")
        next_part()
        quiet = next_part()
    assert not re.search(r"\b(nan|inf)\b", support.analyze(quiet, view).split("<script")[0])


@pytest.mark.parametrize("raw", [0, 1])
def test_blocks_of_an_unloaded_library_keep_their_names(raw):
    libraries = [support.build("long_runs/plugin.c", "-shared", "-fPIC", f"-O{level}",
                               output=f"plugin{level}.so") for level in (0, 2)]
    with service(rotate="50ms", raw=raw) as process:
        for library in libraries:
            tell(process, f"plugin {library}")
            next_part()
        next_part()
    for arguments in ["out.zst"], ["--all-parts"]:
        groups = support.report("--by=site", *arguments)["groups"]
        assert sum(group["leaked_bytes"] for group in groups
                   if group["name"] == "plugin_site") == 2 * 4321


def test_a_gap_is_named_and_the_live_figures_stay_right():
    with service(rotate="50ms") as process:
        tell(process, "keep 100")
        next_part()
        next_part()
        tell(process, "release", "keep 7")
        missing = next_part()
        next_part()
        tell(process, "churn 3")
    lost = site("marked_site", missing)["allocations"]
    os.remove(missing)
    number = int(re.search(r"\d+", missing)[0])
    report = support.report("--all-parts")
    assert re.fullmatch(rf"there is a gap from .* since part {number} is missing.*",
                        *report["warnings"])
    assert [(span["first"], span["last"]) for span in report["parts"]][0] == (1, number - 1)
    figures = site("marked_site", "--all-parts")
    assert (figures["allocations"], figures["leaked_bytes"]) == (110 - lost, 7 * MARKED_SIZE)
    assert figures["live_blocks"] == 7


def test_a_part_that_is_cut_short_is_a_gap_too():
    support.trace(*ledger_command(20_000), env={"HEAPTRACE_ROTATE": "100K"})
    harness.finished()
    os.truncate(parts()[1], os.path.getsize(parts()[1]) * 3 // 4)
    assert "part 2 is cut short" in " ".join(support.report("--all-parts")["warnings"])
    assert recorded("--all-parts")[2] == recorded("out.zst")[2]


def test_sampled_estimates_carry_over():
    with service(rotate="50ms", sample=20_000) as process:
        for _ in range(3):
            tell(process, "keep 20000", "churn 20000")
            next_part()
    whole, last = site("marked_site", "--all-parts"), site("marked_site")
    assert whole["allocations"] == pytest.approx(120_000, rel=0.1)
    assert whole["leaked_bytes"] == last["leaked_bytes"] == pytest.approx(60e6, rel=0.1)
    assert whole["live_blocks"] == pytest.approx(last["live_blocks"], abs=20)


def test_warnings_and_scans_reach_the_last_part():
    script = "keep=3 pid wait"
    env = PRELOAD | {"HEAPTRACE_ROTATE": "20ms"}
    with started(*scripted(script), env=env) as process:
        process.stdout.readline()
        next_part()
        process.communicate()
    harness.finished()
    for arguments in [], ["--all-parts"]:
        assert "kept" in support.analyze("--holders", *arguments)
    with started(*scripted(script), env=env | {"HEAPTRACE_START": "paused"}) as process:
        process.stdout.readline()
        next_part()
        process.communicate()
    assert "paused" in " ".join(harness.finished().records["#warning"])


def test_past_the_limit_on_stacks_the_totals_stay_exact():
    support.trace(*ledger_command(20_000),
                  env={"HEAPTRACE_ROTATE": "100K", "HEAPTRACE_MAX_STACKS": 200})
    harness.finished()
    totals = support.report("--all-parts", "--disable-builtin-suppressions")["totals"]
    expected = add_up(after for after, _ in ledgers())
    assert len(parts()) > 2 and 0 <= totals["allocations"] - expected[0] < 20
    assert 0 <= totals["leaked_bytes"] - expected[2] < 5000


def test_the_disk_stays_within_the_bound():
    limit, most = 300_000, 0
    env = PRELOAD | {"HEAPTRACE_ROTATE": f"{limit}B", "HEAPTRACE_KEEP": 3}
    with started(*ledger_command(0), env=env):
        while not Path("out.part000012.zst").exists():
            sizes = {}
            for entry in os.scandir():
                try:
                    sizes[entry.inode()] = entry.stat().st_size
                except FileNotFoundError:
                    pass
            if sizes.keys() == {entry.inode() for entry in os.scandir()}:  # No rotation between.
                most = max(most, sum(sizes.values()))
    assert 3 * limit < most <= 4 * limit


def test_only_this_runs_own_parts_are_deleted():
    def run():
        with service(rotate="20ms", keep=2):
            for _ in range(4):
                next_part()

    Path("out.part000002.zst").write_text("mine")
    run()
    first = {name: Path(name).read_bytes() for name in [*parts(), "out.zst"]}
    assert len(first) == 4
    run()
    run()
    assert len(parts()) == 1 + 3 + 3 + 2
    assert set(first.values()) <= {Path(name).read_bytes() for name in parts()}
    assert len({Recording(name).records["#run"][0] for name in parts()[1:]}) == 3
    assert not support.report("--all-parts")["warnings"]


def test_a_file_that_has_taken_a_parts_name_is_kept():
    with service(rotate="100ms", keep=1):
        name = next_part()
        os.rename(name, "archived.zst")
        Path(name).write_text("mine")
        next_part()
        next_part()
    assert Path(name).read_text() == "mine" and support.report("archived.zst")["complete"]


@pytest.mark.without_sanitizers("they keep freed memory")
def test_ten_times_the_calls_take_little_more_memory():
    def writer_peak(steps):
        command = ledger_command(steps, largest=100_000)
        with started(*command, env=PRELOAD | {"HEAPTRACE_ROTATE": "500K", "HEAPTRACE_KEEP": 1,
                                              "HEAPTRACE_LEAKS": 0}) as process:
            writer, peak = eventually(harness.writer_of), 0
            while process.poll() is None:
                try:
                    peak = status_bytes(writer, "VmHWM")
                except (OSError, TypeError):
                    break
                time.sleep(0.01)
        harness.finished()
        return peak

    assert writer_peak(300_000) <= 1.3 * writer_peak(30_000)


def test_children_rotate_on_their_own():
    script = "keep=5 fork keep=2 pid wait end pid wait"
    env = PRELOAD | {"HEAPTRACE_ROTATE": "20ms", "HEAPTRACE_FOLLOW": 1}
    with started(*scripted(script), env=env) as process:
        child = int(process.stdout.readline())
        eventually(lambda: parts(f"out.scripted_steps.{child}"))
        process.communicate()
    harness.finished()
    report = support.report("--with-children", "--by=process")
    assert len(report["groups"]) == 2 and not report["warnings"]
    assert site("marked_site", "--with-children")["allocations"] == 7


def test_the_pprof_export_of_a_part_has_what_a_store_needs():
    with service(rotate="100ms") as process:
        tell(process, "keep 500")
        next_part()
        quiet = next_part()
    report = support.report(quiet)
    for options in [], ["--depth=1"]:
        support.analyze(quiet, "-o", "heap.pb.gz", *options)
        top = support.run("go", "tool", "pprof", "-top", "-sample_index=inuse_objects",
                          "heap.pb.gz", env={"HOME": Path.cwd()}).stdout
        assert f"of {report['totals']['live_blocks']} total" in top
    raw = support.run("go", "tool", "pprof", "-raw", "heap.pb.gz",
                      env={"HOME": Path.cwd(), "TZ": "UTC"}).stdout
    start = time.gmtime((report["date_ms"] + report["start_ms"]) // 1000)
    assert time.strftime("Time: %Y-%m-%d %H:%M:%S", start) in raw
    assert f"Duration: {report['totals']['runtime_ms'] - report['start_ms']}" in raw
    assert f"host:[{socket.gethostname()}]" in raw


@pytest.mark.parametrize("arguments, complaint", [
    (["--rotate=100"], "such as 30m or 1h, or a size"),
    (["--rotate=1ms"], "from 10ms"),
    (["--rotate=soon"], "not 'soon'"),
    (["--rotate=1h", "--keep=-1"], "number of finished parts"),
    (["--keep=3"], "add --rotate"),
    (["--rotate=1h", "--keep=3", "--fail-if=peak>1"], "leave out --keep"),
])
def test_wrong_options_are_refused(arguments, complaint):
    assert complaint in support.run(support.LAUNCHER, *arguments, "true", status=2).stderr


@pytest.mark.parametrize("env, complaint", [
    ({"HEAPTRACE_ROTATE": "1x"}, "HEAPTRACE_ROTATE must be"),
    ({"HEAPTRACE_KEEP": "3"}, "set HEAPTRACE_ROTATE too"),
    ({"HEAPTRACE_ROTATE": "1h", "HEAPTRACE_OUTPUT": "/dev/null"}, "not a file"),
])
def test_with_wrong_settings_the_program_runs_untraced(env, complaint):
    said = support.trace(shutil.which("true"), env=env).stderr
    assert complaint in said and "runs on untraced" in said and not os.listdir()


def test_checks_cover_every_part():
    command = "--rotate=50K", "--fail-if=calls>100000", *ledger_command(20_000)
    support.run(support.LAUNCHER, *command, status=3)
    assert support.report()["totals"]["allocations"] < 100_000


def test_a_check_does_not_take_another_runs_file_for_its_own():
    with started(support.LAUNCHER, "--rotate=20ms", "--fail-if=peak>1M", service_program(),
                 env={}) as launcher:
        tell(launcher, "keep 2000")
        next_part()
        launcher.send_signal(signal.SIGSTOP)
        launcher.stdin.close()
        harness.finished()
        support.trace("true")
        launcher.send_signal(signal.SIGCONT)
        assert "has been moved" in launcher.stderr.read() and launcher.wait() == 1


def test_a_process_whose_parts_are_gone_is_not_left_out_in_silence():
    env = PRELOAD | {"HEAPTRACE_ROTATE": "100ms", "HEAPTRACE_KEEP": 0}
    support.trace("sh", "-c", "true & exec sleep .5", env=env | {"HEAPTRACE_FOLLOW": 1})
    said = support.run(support.ANALYZER, "--with-children", "--at=350ms", status=1).stderr
    assert "before the oldest part that is there, out.zst" in said


def test_marks_and_scans_are_counted_across_parts():
    with service(rotate="20ms") as process:
        for _ in range(3):
            tell(process, "keep 10", "mark step")
            support.run(support.LAUNCHER, "--scan", process.pid)
            next_part()
        assert "--all-parts" in support.run(support.ANALYZER, "--holders", status=1).stderr
    for time_ in "step#2", "scan#2":
        assert site("marked_site", "--at", time_)["leaked_bytes"] == 20 * MARKED_SIZE
    assert site("marked_site", "--from=step", "--to=-1ms")["allocations"] == 20


def test_an_early_copy_of_a_part_does_not_displace_it():
    with service(rotate="100ms") as process:
        tell(process, "keep 10")
        name = next_part()
    for copy in "a.zst", "z.zst", "copy.zst":
        Path(copy).write_bytes(Path(name).read_bytes()[:-20])
    assert not support.report("--all-parts")["warnings"]


def test_the_net_change_of_a_running_recording_is_that_of_its_window():
    with service(rotate="10ms") as process:
        tell(process, "steady 1")
        eventually(lambda: len(parts()) > 50)
        for _ in range(10):
            found = site("growing_site", "--net", "--from=-200ms")
            assert found["leaked_bytes"] == found["allocations"] * MARKED_SIZE


def test_root_can_attach_and_rotate_in_a_sticky_directory():
    options, launcher = harness.unprivileged(), harness.installed() / "bin/heaptrace"
    os.chdir(options["cwd"])
    os.chmod(".", 0o1777)
    with attaching.attach_target(1, **options) as process, \
            attaching.attached(process, "--rotate=20ms", launcher=launcher):
        eventually(lambda: len(parts()) > 1)
