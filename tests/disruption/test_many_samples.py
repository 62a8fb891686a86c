"""The set of live samples grows with the heap, and loses none of them as it does."""
import pytest

from lib import support
from lib.harness import finished, program


@pytest.mark.parametrize("follow", [0, 1])
def test_every_release_is_found_while_threads_grow_the_set(follow):
    support.trace(program("disruption/many_samples.c"),
                  env={"HEAPTRACE_SAMPLE": 1, "HEAPTRACE_FOLLOW": follow})
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (800_000, 40)
    assert not recording.records["#warning"]


def test_a_large_heap_leaves_no_false_leak():
    support.trace(program("disruption/live_samples.c"), 300_000, 100, env={"HEAPTRACE_SAMPLE": 64})
    recording = finished()
    assert recording.calls("churn") > 1000 and recording.live_blocks("churn") == 0
    assert recording.live_blocks("main") > 200_000
