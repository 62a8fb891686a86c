"""The benchmark's workloads, checked against heaptrack_print, Valgrind and plain libunwind."""
import functools
import re
import sys

import pytest

from lib import support
from lib.harness import FULL, finished, installed, shared_directory, shim_in, unprivileged

sys.path.insert(0, str(support.SOURCE / "contrib/bench"))
import catalog  # noqa: E402


@functools.cache
def workload(name):
    return catalog.Catalog(shared_directory()).standard(name, 1 if FULL else 0.1)


def trace(name, **settings):
    return support.trace(*workload(name).command, env=workload(name).env | settings)


def in_heaptracks_units(amount):
    for unit in "BKMG":
        if amount <= 1000:
            return f"{amount}B" if unit == "B" else f"{amount:.2f}{unit}"
        amount /= 1000


def assert_heaptrack_print_agrees(totals):
    result = support.run("heaptrack_print", "-p0", "-a0", "-T0", "-m0", "-f", "out.zst",
                         timeout=600)
    assert result.stderr == ""
    for line in (f"calls to allocation functions: {totals['allocations']} ",
                 f"temporary memory allocations: {totals['temporary']} ",
                 f"peak heap memory consumption: {in_heaptracks_units(totals['peak_bytes'])}\n",
                 f"total memory leaked: {in_heaptracks_units(totals['leaked_bytes'])}\n"):
        assert line in result.stdout


too_long = pytest.mark.without_sanitizers(reason="it cannot be shortened, and takes as long as "
                                          "the other workloads together")


@pytest.mark.parametrize("name", [pytest.param(name, marks=[too_long] * (name == "clang"))
                                  for name in catalog.STANDARD])
def test_three_readers_agree_and_every_stack_is_libunwinds(name):
    job = workload(name)
    assert trace(name, HEAPTRACE_UNWIND="verify").stdout == \
        support.run(*job.command, env=job.env).stdout
    recording, report = finished(), support.report()
    totals = report["totals"]
    assert report["complete"] and report["warnings"] == []
    assert_heaptrack_print_agrees(totals)
    assert (recording.allocations, recording.allocated_bytes, recording.peak_bytes) == \
        (totals["allocations"], totals["allocated_bytes"], totals["peak_bytes"])
    assert recording.live_bytes == totals["leaked_bytes"] + totals["suppressed_bytes"]
    compared, differing = (int(field, 16) for field in recording.records["#verified"][-1].split())
    assert differing == 0 and compared >= 0.99 * totals["allocations"] > 100_000


def test_sqlite_makes_as_many_calls_as_valgrind_counts():
    trace("sqlite")
    summary = support.run("valgrind", "--undef-value-errors=no", "--keep-stacktraces=none",
                          *workload("sqlite").command, timeout=600).stderr
    theirs = int(re.search(r"usage: ([\d,]+) allocs", summary)[1].replace(",", ""))
    assert support.report()["totals"]["allocations"] == pytest.approx(theirs, rel=1e-4)


def test_the_three_commands_from_a_copied_tree_without_root():
    options, analyzer = unprivileged(), installed() / "bin/heaptrace-analyze"
    command = workload("rayon").command
    support.run("chmod", "-R", "a+rX", shared_directory() / "wordcount")
    support.run(*command, **options, env={"LD_PRELOAD": "libheaptrace.so",
                                          "LD_LIBRARY_PATH": shim_in(installed()).parent})
    assert "main.rs:7" in support.run(analyzer, "out.zst", **options).stdout
    tree = support.run(analyzer, "--collapse-crates=rayon,std", **options).stdout
    assert re.search(r"wordcount::count_words.*main\.rs:14", tree)
