"""Each thread's name, origin, and the most stack that it touched."""
import resource

import pytest

from lib import harness, support
from memory.address_space import KILL, MIB, forbid, program, records

SLACK = 64 << 10
# From outside, a use that happens to end on a multiple of 2 MiB looks like a huge page.
EXACT = ("exact", "at-most")


def threads():
    return {thread["name"]: thread for thread in support.report()["threads"]}


def assert_used(thread, least, *bounds):
    assert least <= thread["stack_used_bytes"] < least + SLACK
    assert thread["stack_used_bound"] in bounds


def limit_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (6 * MIB, 6 * MIB))


def forbid_mincore():
    forbid({"x86_64": 27, "aarch64": 232}, KILL)


@pytest.mark.parametrize("how", [{}, {"env": {"HEAPTRACE_PAGES": 0}},
                                 {"preexec_fn": forbid_mincore}])
def test_a_stack_is_measured_within_its_bounds_and_anew_when_reused(how):
    support.trace(program("stack_usage"), "reuse", **how)
    found = threads()
    assert_used(found["deep"], 3 * MIB, *EXACT)
    assert_used(found["shallow"], 2000, "exact")
    assert_used(found["supplied"], MIB - SLACK + 1, "at-most")
    assert found["deep"]["stack_size_bytes"] == found["shallow"]["stack_size_bytes"] == 8 * MIB
    assert "reuse" in [frame["name"] for frame in found["deep"]["created_in"]]
    assert found["deep"]["creator"] == 1
    assert found["deep"]["start_ms"] <= found["deep"]["end_ms"] <= found["shallow"]["start_ms"]
    text = support.analyze("--threads")
    assert "at most 1.05 MB" in text and "in reuse" in text


def test_threads_that_outlive_main_are_measured_at_exit():
    support.trace(program("stack_usage"), "linger", preexec_fn=limit_stack)
    found = threads()
    assert_used(found["by another"], 2 * MIB, *EXACT)
    assert_used(found["unhooked"], MIB, "exact")
    assert 4 * MIB <= found["stack_usage"]["stack_used_bytes"] < 4 * MIB + 2 * SLACK
    assert found["stack_usage"]["stack_size_bytes"] == 6 * MIB
    assert found["unhooked"]["end_ms"] is None


def test_after_a_kill_the_last_reading_is_a_lower_bound():
    with harness.started(program("stack_usage"), "linger", "wait") as process:
        assert process.stdout.readline() == "ready\n"
        harness.eventually(lambda: any(
            word == "#stack-used" and fields[0] == "1" and int(fields[1], 16) >= 4 * MIB
            for word, *fields in records()))
        process.kill()
    harness.finished()
    assert_used(threads()["by another"], 2 * MIB, "at-least", "about")
    assert "at least " in support.analyze("--threads")


def test_huge_pages_and_c11_threads():
    support.trace(program("stack_usage"), "unusual")
    found = threads()
    assert_used(found["deep"], 3 * MIB, "exact")
    assert_used(found["c11"], MIB, "exact")
    assert "unusual" in [frame["name"] for frame in found["c11"]["created_in"]]
