"""With any number of writer threads, the recording says the same."""
import os
import re
import sys
from pathlib import Path

import pytest

from lib import harness, support
from lib.harness import FULL, PRELOAD, eventually, finished, program, started

sys.path.insert(0, str(support.SOURCE / "contrib/bench"))
import catalog  # noqa: E402

THREADS, ROTATE = "HEAPTRACE_WRITER_THREADS", "HEAPTRACE_ROTATE"


def churn(threads, allocations):
    return catalog.Catalog(harness.shared_directory()).churn(threads, allocations).command


@pytest.fixture(scope="module")
def endless():
    return churn(4, 10**11)


def busy_threads(pid):
    """The names of the threads that have had 10 ms of CPU time."""
    return {(task / "comm").read_text().strip() for task in Path(f"/proc/{pid}/task").iterdir()
            if sum(map(int, (task / "stat").read_text().split(")")[-1].split()[11:13]))}


@pytest.mark.parametrize("mode", ["locked", "racing"])
@pytest.mark.parametrize("seed", range(10 if FULL else 2))
@pytest.mark.parametrize("threads", [1, 2, 4, 8])
def test_threads_match_their_ledger(threads, seed, mode):
    result = support.run(support.LAUNCHER, program("lib/programs/threaded_ledger.c"), seed, 40_000,
                         mode, env={THREADS: threads})
    recording = finished(below="step")
    assert [recording.allocations, recording.allocated_bytes, recording.peak_bytes,
            recording.live_bytes] == [int(figure) for figure in result.stdout.split()]
    assert f"{support.report()['totals']['allocations']:,} allocations" in result.stderr


@pytest.mark.parametrize("settings", [{}, {ROTATE: "1500K"}, {ROTATE: "20ms"}])
def test_every_stack_has_the_same_costs(settings):
    command, reports = churn(8, 600_000), []
    for threads in 1, 2, 8:
        support.trace(*command, env={THREADS: threads, "HEAPTRACE_OUTPUT": f"{threads}.zst"}
                      | settings)
        eventually(lambda: harness.is_at_rest(f"{threads}.zst"))
        files = sorted(Path().glob(f"{threads}.*zst"))
        reports.append(sorted(support.analyze("--format=folded", "--cost=allocated", *files,
                                              env={"EXPAND_RECURSION": 1}).splitlines()))
        assert support.report(*files)["warnings"] == []
    assert reports[0] == reports[1] == reports[2] and len(reports[0]) > 100
    if settings.get(ROTATE) == "1500K":
        assert len(files) > 2 and max(file.stat().st_size for file in files) <= 1500 << 10


def test_heaptrack_print_reads_the_frames_of_several_threads():
    support.trace(*churn(8, 400_000), env={THREADS: 8})
    printed = support.run("heaptrack_print", "out.zst")
    assert printed.stderr == ""
    assert f"calls to allocation functions: {finished().allocations} " in printed.stdout


def test_every_thread_works_and_a_kill_leaves_a_whole_file(endless):
    with started(*endless, env=PRELOAD | {THREADS: 8}) as process:
        writer = eventually(harness.writer_of)
        expected = {f"ht-worker-{n}" for n in range(1, 6)} | {"ht-packer-1", "ht-packer-2"}
        eventually(lambda: expected <= busy_threads(writer))
        process.kill()
    eventually(lambda: harness.is_at_rest("out.zst"))
    report = support.report()
    assert report["ending"] == "killed" and report["totals"]["allocations"] > 100_000
    assert report["totals"]["leaked_bytes"] <= report["totals"]["peak_bytes"] < 3e6


def test_two_cores_get_no_more_threads(endless):
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    preload = [f"{name}={value}" for name, value in PRELOAD.items()]
    with started("taskset", "-c", cores, "env", *preload, *endless, env={}):
        writer = eventually(harness.writer_of)
        eventually(lambda: os.path.getsize("out.zst") > 10e6)
        assert not any(re.match("ht-(worker|packer)", name) for name in busy_threads(writer))


def test_a_writer_that_cannot_start_threads_goes_on_without():
    options = harness.unprivileged()
    path = options["cwd"] / "out.zst"
    env = {"LD_PRELOAD": harness.shim_in(harness.installed()), THREADS: 8}
    with started(*harness.scripted("pid wait mark=500000 pid wait"), env=env, **options) as process:
        process.stdout.readline()
        writer = eventually(lambda: harness.writer_of(path))
        support.run("prlimit", f"--pid={writer}", "--nproc=1", **options)
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        assert not any(re.match("ht-(worker|packer)", name) for name in busy_threads(writer))
        process.communicate("\n")
    assert finished(path).calls() == 500_000


@pytest.mark.parametrize("value", ["33", "many", "-1", "2.5"])
def test_a_bad_number_is_refused_and_the_program_runs(value):
    result = support.run("echo", "ran", env=PRELOAD | {THREADS: value})
    assert result.stdout == "ran\n" and f"{THREADS} must be a number from 1 to 32" in result.stderr
