"""Released builds of ruff, which HT_RUFFS lists. Debian has none, so only .ci/run runs this."""
import os
import sysconfig

import pytest

from allocators.builds import LIBRARY, built, preloading
from lib import support


@pytest.mark.parametrize("ruff", os.environ["HT_RUFFS"].split(":"))
def test_checking_the_standard_library(ruff):
    command = (ruff, "check", "--no-cache", "-q", sysconfig.get_path("stdlib"))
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
    support.trace(ruff, "check", "--no-cache", "-q", sysconfig.get_path("stdlib"), status=None)
    sites = support.report()["sites"]
    for site in sites["peak_bytes"][:5] + sites["allocations"][:5]:
        assert site["name"].startswith("ruff+0x") and site["inferred"], site
        assert site["file"].endswith(".rs")
    assert "no crate matches" not in support.analyze("--collapse-crates=rayon,std")
    groups = support.report("--by=crate")["groups"]
    calls = {group["name"]: group["allocations"] for group in groups}
    assert calls.get("[no crate]", 0) < sum(calls.values()) / 5
