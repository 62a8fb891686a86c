"""Released programs with built-in allocators. Debian has none, so only .ci/run runs this.

HT_RUFFS lists builds of ruff, and HT_SWC is the directory of npm's @swc/core.
"""
import argparse
import os
import sysconfig

import pytest

from allocators.builds import LIBRARY, altered, built, preloading
from lib import support


def checking(ruff):
    return (ruff, "check", "--no-cache", "-q", sysconfig.get_path("stdlib"))


@pytest.mark.parametrize("ruff", os.environ["HT_RUFFS"].split(":"))
def test_ruff_without_its_hooks_gives_their_figures(ruff):
    """With one file, there is no race between threads to change the peak."""
    arguments = ("check", "--no-cache", "-q", "--select=ALL", argparse.__file__)
    hooked = support.trace(ruff, *arguments, env={"HEAPTRACE_PATCH": 0}, status=None)
    expected = support.report()["totals"]
    spoiled = altered(ruff, b"hooks\0", b"hookz\0")
    traced = support.trace(spoiled, *arguments, status=hooked.returncode)
    assert traced.stdout == hooked.stdout != ""
    report = support.report()
    assert report["totals"]["allocations"] == pytest.approx(expected["allocations"], rel=0.001)
    assert report["totals"]["peak_bytes"] == pytest.approx(expected["peak_bytes"], rel=0.01)
    assert not report["warnings"]

    support.trace(spoiled, "--version", env={"HEAPTRACE_PATCH": 0})
    assert "built-in jemalloc that cannot be traced" in support.report()["warnings"][0]


def test_mimalloc_in_an_addon_of_node():
    script = """const code = Array.from({length: 2000}, (_, i) => `let f${i} = x => x + ${i};`);
        require(process.argv[1]).transform(code.join(""), {minify: true})
            .then(result => console.log(result.code));"""
    command = ("node", "-e", script, os.environ["HT_SWC"])
    assert support.trace(*command).stdout == support.run(*command).stdout != ""
    report = support.report("--by=module")
    assert [name for name in report["allocators"] if name.startswith("mimalloc in swc")]
    assert not [text for text in report["warnings"] if "miss" in text]
    calls = {group["name"]: group["allocations"] for group in report["groups"]}
    assert sum(count for name, count in calls.items() if "swc" in name) > 10_000


@pytest.mark.parametrize("ruff", os.environ["HT_RUFFS"].split(":"))
def test_checking_the_standard_library(ruff):
    command = checking(ruff)
    counter = built("allocators/programs/count_jemalloc_calls.c", *LIBRARY, name="count_hooks.so")
    counted = support.run(*command, env=preloading(counter), status=None)
    traced = support.trace(*command, status=counted.returncode)
    assert traced.stdout == counted.stdout != ""

    report = support.report()
    totals = report["totals"]
    assert totals["allocations"] == pytest.approx(int(counted.stderr.split()[-1]), rel=0.01)
    assert totals["leaked_bytes"] < totals["allocated_bytes"] / 100
    assert report["complete"] and not [text for text in report["warnings"] if "malloc" in text]
    assert "jemalloc" in support.analyze()


@pytest.mark.parametrize("ruff", os.environ["HT_RUFFS"].split(":"))
def test_reports_show_files_and_crates(ruff):
    support.trace(*checking(ruff), status=None)
    sites = support.report()["sites"]
    for site in sites["peak_bytes"][:5] + sites["allocations"][:5]:
        assert site["name"].startswith("ruff+0x") and site["inferred"], site
        assert site["file"].endswith(".rs")
    assert "no crate matches" not in support.analyze("--collapse-crates=rayon,std")
    groups = support.report("--by=crate")["groups"]
    calls = {group["name"]: group["allocations"] for group in groups}
    assert calls.get("[no crate]", 0) < sum(calls.values()) / 5
