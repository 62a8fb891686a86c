"""Recordings in the first version of the format keep their meaning. Never record them anew.

Beside each one in version1/ is a JSON file that maps options to the report that the analyzer of
commit f767638 gave for them. That commit also recorded threads_mappings_marks.zst, in which only
the host name and two directories were replaced. Its program fills a table, sets the mark "loaded",
maps and partly unmaps a cache, runs three named threads that leak, and sets the mark "served".
"""
import json

import pytest

from lib import support

DIRECTORY = support.TESTS / "analyzer/version1"
REPORTS = [pytest.param(name, options, report, id=f"{name} {options}".strip())
           for name in ("known_figures", "threads_mappings_marks")
           for options, report in json.loads((DIRECTORY / f"{name}.json").read_text()).items()]


def test_a_recording_of_the_first_format_version_keeps_its_meaning():
    """It was made of known_figures, which printed these."""
    path = DIRECTORY / "known_figures.zst"
    known = {"allocations": 6353, "allocated_bytes": 71927231, "temporary": 5019,
             "temporary_bytes": 18855236, "peak_bytes": 51237246, "leaked_bytes": 568062}
    report = support.report(path)
    assert report["complete"] and {name: report["totals"][name] for name in known} == known
    assert sum(calls for stack, calls in support.folded(path).items() if "resize" in stack) == 352


@pytest.mark.parametrize("name, options, expected", REPORTS)
def test_the_json_report_is_unchanged(name, options, expected):
    assert support.report(*options.split(), DIRECTORY / f"{name}.zst") == expected
