"""Sampled recordings. An estimate rests on some 10,000 samples, so 7% is seven standard errors."""
import re

import pytest

from lib import harness, support
from lib.recording import Recording

CALLS = 400_000
LARGE_BYTES = 200 << 20


@pytest.fixture(autouse=True)
def recording(own_directory):
    support.trace(harness.program("tracing/programs/sampling_patterns.c"),
                  env={"HEAPTRACE_SAMPLE": "4K"})


def cost_of(function, cost):
    return sum(amount for stack, amount in support.folded(cost=cost).items()
               if any(function in frame for frame in stack))


def about(amount):
    return pytest.approx(amount, rel=0.07)


def test_estimates_are_unbiased():
    assert cost_of("keep_small", "leaked") == about(100 * CALLS)
    assert cost_of("keep_small", "allocations") == about(CALLS)
    assert cost_of("resize_and_release", "allocated") == about(300 * CALLS)
    assert cost_of("release_at_once", "temporary") == about(CALLS)


def test_blocks_far_above_the_interval_are_exact():
    assert cost_of("keep_large", "leaked") == LARGE_BYTES


def test_every_sample_meets_its_release():
    assert cost_of("release_at_once", "leaked") == cost_of("resize_and_release", "leaked") == 0


def test_unsampled_calls_between_two_samples_count_against_a_temporary():
    assert cost_of("resize_and_release", "temporary") == 0


def test_most_calls_are_not_recorded():
    assert Recording().allocations < CALLS / 4


def test_heaptrack_print_shows_about_the_right_bytes():
    printed = support.run("heaptrack_print", "out.zst")
    peak = re.search(r"peak heap memory consumption: ([\d.]+)M", printed.stdout)
    assert printed.stderr == ""
    assert float(peak[1]) * 1e6 == pytest.approx(LARGE_BYTES + 100 * CALLS, rel=0.02)
