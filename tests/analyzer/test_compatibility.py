"""Recordings in the first version of the format keep their meaning. Never record them anew.

Beside each unrotated one in version1/ is a JSON file that maps options to the report that the
analyzer of commit f767638 gave for them. That commit also recorded threads_mappings_marks.zst, in
which only the host name and two directories were replaced. Its program fills a table, sets the mark
"loaded", maps and partly unmaps a cache, runs three named threads that leak, and sets the mark
"served".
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


def test_a_rotated_recording_keeps_its_meaning():
    """Its program kept 30 blocks of 1,000 bytes, then made 500 temporary ones and kept 12 more in
    the second part, and in the third released them all and kept 5."""
    def figures(name, *options):
        site = support.report(DIRECTORY / name, *options)["sites"]["peak_bytes"][0]
        return site["allocations"], site["peak_bytes"], site["leaked_bytes"]

    assert figures("rotated.part000002.zst") == (512, 42_000, 42_000)
    assert figures("rotated.zst", "--all-parts") == (547, 42_000, 5_000)
    assert figures("rotated.zst", "--at=first") == (30, 30_000, 30_000)


def known_part(report, expected):
    """The report without the keys that have been added since."""
    if isinstance(report, dict) and isinstance(expected, dict):
        return {key: known_part(report[key], expected[key]) for key in expected}
    if isinstance(report, list) and isinstance(expected, list) and len(report) == len(expected):
        return [known_part(*pair) for pair in zip(report, expected)]
    return report


@pytest.mark.parametrize("name, options, expected", REPORTS)
def test_the_json_report_keeps_its_keys_and_figures(name, options, expected):
    report = support.report(*options.split(), DIRECTORY / f"{name}.zst")
    # Both programs have a wrapper, which that analyzer took for a site.
    judgements = {"sites", "growth", *["tree"] * ("--bottom-up" in options)}
    for key in judgements & set(expected):
        rows, old_rows = (side[key]["peak_bytes"] if key == "sites" else side[key]
                          for side in (report, expected))
        assert set(rows[0]) >= set(old_rows[0])
    if "memory" in expected:
        assert report["memory"]["findings"].pop(0).startswith("the largest part of the resident")
    figures = {key: value for key, value in expected.items() if key not in judgements}
    assert known_part(report, figures) == figures
