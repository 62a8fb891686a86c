"""An address that is handed out twice shows a missed release, unless allocators are layered."""
import re

import pytest

from allocators.builds import built, linked, prefixed_jemalloc
from lib import support
from lib.attaching import attached, running, tell
from lib.harness import finished, recordings

PROGRAM = "allocators/programs/missed_releases.c"


def missed(recording):
    # A run that takes more than a few seconds has an interim warning before this one.
    blocks, size = re.search(r"missed the release of at least ([\d,]+) blocks? \((.*?)\)",
                             recording.records["#warning"][-1]).groups()
    return int(blocks.replace(",", "")), size


@pytest.mark.parametrize("scenario", ["one_address", "by_realloc", "with_pauses", "pool_reset"])
def test_the_peak_is_corrected(scenario):
    support.trace(built(PROGRAM), scenario)
    recording = finished()
    assert 10000 <= recording.peak_bytes < 10100
    assert missed(recording) == (999, "9.99 MB")
    assert support.report()["warnings"] == recording.records["#warning"]


def test_blocks_that_have_grown_old():
    support.trace(built(PROGRAM), "old_blocks")
    recording = finished()
    assert (recording.peak_bytes, recording.live_bytes) == (300000 * 24, 0)
    assert missed(recording) == (300000, "7.20 MB")


def test_sampled():
    support.trace(built(PROGRAM), "one_address", env={"HEAPTRACE_SAMPLE": "50K"})
    recording = finished()
    assert recording.peak_bytes < 60000 and missed(recording)[0] >= recording.allocations - 1


def test_a_sample_whose_address_goes_to_an_unsampled_block():
    support.trace(built(PROGRAM), "smaller_successor", env={"HEAPTRACE_SAMPLE": "50K"})
    recording = finished()
    assert recording.live_blocks() == 0 and missed(recording)[0] == recording.calls() > 50


def test_a_block_of_the_same_size_is_not_nested():
    support.trace(built(PROGRAM), "two_callers_of_pool")
    recording = finished()
    assert recording.peak_bytes == 10001 and missed(recording)[0] == 1


def test_in_a_child():
    support.trace(built(PROGRAM), "in_child", env={"HEAPTRACE_FOLLOW": 1})
    [child] = [finished(name) for name in recordings() if name != "out.zst"]
    assert child.peak_bytes == 10000 and missed(child)[0] == 999
    assert not finished().records["#warning"]


def test_attached():
    program = built("allocators/programs/work_on_request.c",
                    support.TESTS / "allocators/programs/allocating_plugin.c",
                    "-DALLOCATE=malloc", "-DRELEASE=__libc_free")
    with running(program) as process, attached(process):
        tell(process, "x")
    recording = finished()
    assert recording.peak_bytes == 11000 and missed(recording)[0] == 89
    assert "trace it from its start" in recording.records["#warning"][0]


def test_an_arena_of_jemalloc_that_is_reset():
    support.trace(built(PROGRAM, "-DJEMALLOC", *linked("jemalloc")), "arena_reset")
    recording = finished(below="arena_reset")
    assert recording.peak_bytes < 100000 and missed(recording)[0] > 990


def test_nested_pools_are_no_cause():
    support.trace(built(PROGRAM), "nested_pools")
    recording = finished()
    assert (recording.peak_bytes, recording.live_bytes) == (12010, 0)
    assert not recording.records["#warning"]


def test_jemalloc_on_top_of_malloc_is_no_cause():
    support.trace(built(PROGRAM, "-DJEMALLOC", *prefixed_jemalloc()), "layered")
    recording = finished()
    assert recording.live_bytes == recording.peak_bytes - 64
    assert not recording.records["#warning"]


def test_an_impossible_size_is_refused():
    support.trace(built(PROGRAM), "impossible_size")
    recording = finished()
    assert (recording.allocations, recording.peak_bytes, recording.live_bytes) == (1, 10000, 0)
    [warning] = recording.records["#warning"]
    assert "impossible size" in warning
