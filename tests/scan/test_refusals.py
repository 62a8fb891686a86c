"""When a scan cannot be trusted or is not wanted, the recording says why, and claims nothing."""
import sys

import pytest

from lib import attaching, harness, support
from lib.scans import only_refusal, only_scan, read_scans

LARGE = [sys.executable, "-c", "import ctypes; ctypes.CDLL(None).malloc(600_000_000)"]


@pytest.mark.parametrize("setting, reason", [
    ({"HEAPTRACE_LEAKS": 0}, "turned off"),
    ({"HEAPTRACE_SAMPLE": 4096}, "sampled"),
    ({"HEAPTRACE_START": "paused"}, "pauses"),
    ({"HEAPTRACE_ALLOCATORS": "libc"}, "HEAPTRACE_ALLOCATORS"),
    ({"HEAPTRACE_PAGES": 0}, "HEAPTRACE_PAGES"),
])
def test_settings(setting, reason):
    graph = harness.program("lib/programs/random_graph.c")
    assert support.trace(graph, 1, "request", env=setting).stdout.endswith("result -1\n")
    scans, refusals = read_scans()
    assert not scans and [reason in text for text in refusals] == [True, True]


def test_an_untraced_program_gets_no_result():
    graph = harness.program("lib/programs/random_graph.c")
    assert support.run(graph, 1, "request").stdout.endswith("result -1\n")


def test_a_large_heap_is_scanned_only_if_that_is_asked_for():
    support.trace(*LARGE)
    assert "the default limit is 500 MB; heaptrace --leaks" in only_refusal()
    support.run(support.LAUNCHER, "--leaks", *LARGE)
    assert only_scan().live[0] > 600_000_000
    support.run(support.LAUNCHER, "--leaks=no", "true")
    assert "turned off" in only_refusal()
    assert "yes, no or auto" in support.run(support.LAUNCHER, "--leaks=2", "true", status=2).stderr
    assert "HEAPTRACE_LEAKS must be" in support.trace("true", env={"HEAPTRACE_LEAKS": 2}).stderr


def test_an_attached_program():
    with attaching.attach_target(2) as process, attaching.attached(process):
        said = support.run(support.LAUNCHER, "--scan", process.pid, status=1).stderr
        assert "from before the attach are unknown" in said
    assert not read_scans()[0]


def test_a_killed_program():
    support.trace("sh", "-c", "kill -KILL $$", status=-9)
    assert "was killed" in only_refusal()


def test_a_forked_child_but_not_the_program_that_it_starts():
    support.trace("bash", "-c", "(echo); /bin/true; :", env={"HEAPTRACE_FOLLOW": 1})
    outcomes = [read_scans(name) for name in harness.recordings()]
    assert sum(len(scans) for scans, _ in outcomes) == 2
    assert any("inherited by fork" in text for _, refusals in outcomes for text in refusals)


def test_an_allocator_that_is_not_traced():
    support.trace(harness.program("lib/programs/known_figures.c", "-fsanitize=leak"), status=None)
    assert "cannot be traced" in only_refusal()


def test_a_debugger_is_an_obstacle_only_with_threads():
    strace = ["strace", "-o", "/dev/null", "-E", f"LD_PRELOAD={support.SHIM}"]
    support.run(*strace, "-f", harness.program("lib/programs/random_graph.c"), 1, "exit")
    assert "a debugger has them" in only_refusal()
    support.run(*strace, harness.program("scan/hiding_places.c"), "own_mapping")
    assert only_scan().unreachable == (77, 1)
