"""Past the limits on stacks and sizes, the recording stops growing and the totals stay exact."""
import json
import re
import subprocess

import pytest

from lib import support
from lib.harness import finished, program
from lib.recording import CUT

LIMIT = 2000
CALLS = 20_000


def recorded(path_bits, sizes, **settings):
    command = (program("unwinding/many_stacks.c"), path_bits, sizes, CALLS)
    known = support.trace(*command, env={"HEAPTRACE_MAX_STACKS": LIMIT} | settings).stdout
    return json.loads(known), finished()


@pytest.mark.parametrize("path_bits, sizes, warnings", [
    (4, 4, []),
    (40, 1, ["2000 tree nodes"]),
    (0, 50_000, ["1000 distinct pairs"]),
    (40, 50_000, ["2000 tree nodes", "1000 distinct pairs"]),
    (8, 50_000, ["1000 distinct pairs"]),
])
def test_totals_stay_exact(path_bits, sizes, warnings):
    known, recording = recorded(path_bits, sizes)
    assert len(recording.nodes) < 1.2 * LIMIT and len(recording.infos) < 0.7 * LIMIT
    report = support.report()
    assert {name: report["totals"][name] for name in known} == known
    assert len(report["warnings"]) == len(warnings)
    assert all(part in text for part, text in zip(warnings, report["warnings"]))
    assert sum(support.folded(cost="peak").values()) == known["peak_bytes"]


def test_a_pooled_stack_keeps_its_innermost_frames():
    _, recording = recorded(40, 1)
    assert recording.callers()[("marked_site", "branch", "branch", "branch", CUT)] > 0.9 * CALLS


def test_heaptrack_print_shows_rounded_bytes():
    known, recording = recorded(0, 50_000)
    assert recording.allocations == CALLS
    printed = subprocess.check_output(["heaptrack_print", "out.zst"], text=True)
    assert f"calls to allocation functions: {CALLS} " in printed
    peak = float(re.search(r"peak heap memory consumption: (.*)M", printed)[1]) * 1e6
    assert peak == pytest.approx(known["peak_bytes"], rel=0.0625)


def test_a_sampled_recording_is_pooled_too():
    known, recording = recorded(0, 50_000, HEAPTRACE_SAMPLE=4096)
    assert recording.records["#size"]
    assert support.report()["totals"]["allocated_bytes"] == \
        pytest.approx(known["allocated_bytes"], rel=0.05)


def test_a_bad_limit_is_refused():
    result = support.trace("true", env={"HEAPTRACE_MAX_STACKS": "many"})
    assert "HEAPTRACE_MAX_STACKS must be a number" in result.stderr
