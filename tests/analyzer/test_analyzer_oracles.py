"""Real recordings, checked against heaptrack_print, ms_print and pprof."""

import collections
import functools
import re
import shutil
import sys
from pathlib import Path

import pytest

from lib import support
from lib.harness import FULL, shared_directory
from lib.recording_builder import COSTS, RecordingBuilder

sys.path.insert(0, str(support.SOURCE / "contrib/bench"))
import catalog  # noqa: E402


def heaptrack(*command, env=None):
    """Records with heaptrack's library and interpreter; its script would open its GUI."""
    directory = Path(shutil.which("heaptrack")).resolve().parents[1] / "lib/heaptrack"
    support.run(
        *command,
        env=(env or {})
        | {"LD_PRELOAD": directory / "libheaptrack_preload.so", "DUMP_HEAPTRACK_OUTPUT": "raw"},
    )
    support.run(
        "sh", "-c", '"$0" <raw >recording && rm raw', directory / "libexec/heaptrack_interpret"
    )
    return "recording"


def backtraces(*reader, cost):
    """Counts each pair of depth and cost. Names differ, since heaptrack leaves Rust's mangled."""
    support.run(*reader, "-p0", "-a0", "-T0", "-m0", "-F", "stacks", "--flamegraph-cost-type", cost)
    with open("stacks", "rb") as lines:
        found = collections.Counter(
            (line.count(b";"), int(line.rsplit(b" ", 1)[1])) for line in lines
        )
    return {key: count for key, count in found.items() if key[1]}


@pytest.mark.parametrize("name", catalog.STANDARD if FULL else ("churn8", "sqlite", "rayon"))
def test_each_backtrace_of_heaptracks_recording_has_heaptrack_prints_figures(name):
    job = workloads().standard(name, 1 if FULL else 0.02)
    path = heaptrack(*job.command, env=job.env)
    report = support.report(path)
    assert report["complete"] and report["warnings"] == []
    for cost in ("allocations", "temporary", "peak", "leaked"):
        theirs = backtraces("heaptrack_print", "-f", path, cost=cost)
        assert backtraces(support.ANALYZER, path, cost=cost) == theirs
        assert report["totals"][COSTS[cost]] == sum(
            amount * count for (_, amount), count in theirs.items()
        )


def distinct_costs():
    """No two backtraces or places tie, since heaptrack_print orders ties by chance."""
    recording = RecordingBuilder("S leak:quiet", heaptrack=True)
    new = "/lib/libstdc++.so.6!operator new(unsigned long)"
    for scale, stack in enumerate(
        [
            "_start;main@a.c:13;outer@a.c:10|inner@a.c:4",
            "main@a.c:14;other@a.c:20;outer@a.c:10|inner@a.c:4",
            f"main@a.c:15;void a<b<c> >::operator<<(d<e>)@b.cpp:3;{new}",
            "main@a.c:16;/lib/libz.so!",
            "main@a.c:17;quiet",
        ]
    ):
        for _ in range(3**scale):
            recording.release(recording.allocate(stack, 7))
        recording.allocate(stack, 10 * 9**scale)
    recording.tick(1234)
    return recording.save("recording")


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-l 1 --print-suppressions",
        "-m0 -n 2 -l on",
        "-t false -T0 -s1 --print-leaks=yes",
        "-a no -p0 --disable-embedded-suppressions -l",
        "--filter-bt-function other --peak-limit 3",
    ],
)
def test_the_heaptrack_format_is_heaptrack_prints(options):
    arguments = ["-f", distinct_costs(), "-H", "sizes", *options.split()]
    theirs = support.run("heaptrack_print", *arguments).stdout, Path("sizes").read_text()
    ours = re.sub(r"showing .*\n", "", support.analyze("--format=heaptrack", *arguments))
    assert (ours, Path("sizes").read_text()) == theirs


def test_every_option_of_heaptrack_print_is_ours():
    def options(text):
        return set(re.findall(r"(?m)^ +(-\w)\b", text) + re.findall(r"--[a-z][a-z-]+[a-z]", text))

    listed = "\n".join(
        line[:42]
        for line in support.run("heaptrack_print", "--help").stdout.splitlines()
        if line.startswith("  -")
    )
    assert len(options(listed)) > 30 and options(listed) <= options(support.analyze("--help"))


@functools.cache
def workloads():
    return catalog.Catalog(shared_directory())


@functools.cache
def wordcount(debug):
    full, variant = workloads().wordcount, shared_directory() / f"wordcount-{debug}"
    if debug == "full":
        return full
    if debug == "none":
        support.run("strip", "--strip-debug", full, "-o", variant)
        return variant
    # Before Rust 1.71, level 1 was what line-tables-only is now.
    minor = int(support.run("rustc", "--version").stdout.split(".")[1])
    project = shutil.copytree(full.parents[2], variant)
    support.run(
        "cargo",
        "rustc",
        "--release",
        "--offline",
        "--target-dir=target",
        "--",
        f"-Cdebuginfo={debug if minor >= 71 else 1}",
        cwd=project,
        timeout=900,
    )
    return project / "target/release/wordcount"


@pytest.mark.parametrize("threads", [2, 12])
@pytest.mark.parametrize("debug", ["full", "line-tables-only", "none"])
def test_a_rayon_program_reads_as_its_own_code(debug, threads):
    program = wordcount(debug)
    support.trace(program, 1000, env={"RAYON_NUM_THREADS": threads})
    first, second = support.report()["sites"]["allocations"][:2]
    assert (first["name"], second["name"]) == ("wordcount::make_document", "wordcount::count_words")
    assert debug == "none" or (first["line"], second["line"]) == (7, 14)
    tree = support.analyze("--collapse-crates=rayon,std")
    assert len(tree.splitlines()) < 40 and all(
        name in tree for name in ("make_document", "count_words", "merge")
    )
    assert not re.search(r"recursion|\b(rayon|crossbeam|std|core|alloc)\w*::", tree)


def test_ms_print_and_pprof_show_the_same_peak():
    support.trace(*workloads().standard("rayon", 0.05).command)
    totals = support.report()["totals"]
    support.analyze("-o", "massif.out.1", "-o", "heap.pb.gz")
    printed = support.run("ms_print", "massif.out.1").stdout
    snapshot = re.search(r"(\d+) \(peak\)", printed)[1]
    assert re.search(rf"(?m)^ *{snapshot} +[\d,]+ +{totals['peak_bytes']:,} ", printed)
    assert "wordcount::merge (main.rs:22)" in printed
    for index, key in (
        ("", "peak_bytes"),
        ("alloc_space", "allocated_bytes"),
        ("inuse_space", "leaked_bytes"),
    ):
        top = support.run(
            "go",
            "tool",
            "pprof",
            "-top",
            "-lines",
            "-unit=B",
            f"-sample_index={index}",
            "heap.pb.gz",
            env={"HOME": Path.cwd()},
        )
        assert f"of {totals[key]}B total" in top.stdout and top.stderr == ""
        assert index or re.search(r"wordcount::merge .*main\.rs:22", top.stdout)
