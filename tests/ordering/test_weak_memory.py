"""Runs the product's lock-free code under a model of weakly ordered memory (weak_memory.h).

Each scenario must pass as the code is written, and must fail once one ordering is weakened.
"""
import functools

import pytest

from lib import harness, support

MODEL = "tests/ordering/explorer.c tests/ordering/weak_memory.c"
WITH_PRELUDE = """tests/ordering/rings.c tests/ordering/shim_state.c tests/ordering/surroundings.c
    preload/shim/allocators/muting.c preload/shim/base/own_memory.c preload/shim/base/session.c
    preload/shim/record/buffer.c preload/shim/record/large_rings.c preload/shim/record/record.c
    preload/shim/record/sample_set.c preload/shim/transport/channel.c"""
WITHOUT_PRELUDE = """preload/protocol/ring_producer.c preload/writer/ingest/drain.c
    preload/writer/ingest/note_copies.c preload/writer/ingest/ring_reader.c
    preload/writer/ingest/turns.c preload/writer/ingest/window.c"""

# The scenario, a function, the kind of its operations, and a weaker order for them.
WEAKENINGS = [
    ("handover", "ht_take_stamp", "update", "relaxed"),
    ("handover", "ht_ingest_begin", "load", "relaxed"),
    ("handover", "ht_ring_publish", "store", "relaxed"),
    ("handover", "ht_ring_reader_poll", "load", "relaxed"),
    ("full_ring", "ht_ring_reader_release", "store", "relaxed"),
    ("full_ring", "ht_ring_reader_release", "store", "acq_rel"),
    ("full_ring", "ht_ring_reader_release", "load", "acq_rel"),
    ("full_ring", "ht_ring_make_room", "load", "relaxed"),
    ("full_ring", "ht_ring_make_room", "load", "acq_rel"),
    ("full_ring", "ht_buffer_reserve_slow", "store", "acq_rel"),
    ("full_ring", "ht_doorbell_ring", "update", "relaxed"),
    ("full_ring", "ht_doorbell_silence", "update", "relaxed"),
    ("full_ring", "ht_post_request", "update", "relaxed"),
    ("full_ring", "ht_answer_request", "store", "relaxed"),
    ("full_ring", "ht_await_answer", "load", "relaxed"),
    ("takeover", "ht_syscall6", "membarrier", "relaxed"),
    ("takeover", "ht_buffer_leave", "store", "relaxed"),
    ("takeover", "recall", "load", "relaxed"),
    ("new_table", "switch_to", "update", "relaxed"),
    ("new_table", "ht_may_be_sampled", "load", "relaxed"),
    ("shared_bit", "replace", "update", "relaxed"),
    ("modes", "ht_mode", "load", "relaxed"),
    ("modes", "ht_session_alloc_mode", "load", "acq_rel"),
    ("wrapping", "ht_syscall6", "membarrier", "relaxed"),
    ("own_memory", "list", "store", "relaxed"),
]


@functools.cache
def checker():
    """A function that no scenario calls may stay undefined. A call of it would be a crash."""
    directory = harness.shared_directory()

    def gcc(names, *flags):
        support.run("gcc", "-std=gnu11", "-g1", "-D_GNU_SOURCE", "-fno-pie", f"-I{support.SOURCE}",
                    *(support.SOURCE / name for name in names.split()), *flags, cwd=directory)

    instrumented = ["-c", "-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0",
                    "-ffunction-sections"]
    gcc(WITH_PRELUDE, *instrumented, "-include", "tests/ordering/prelude.h")
    gcc(WITHOUT_PRELUDE, *instrumented)
    gcc(MODEL, "-O2", *directory.glob("*.o"), "-no-pie", "-o", "checker",
        "-Wl,--gc-sections,--unresolved-symbols=ignore-all")
    return directory / "checker"


@functools.cache
def explore(scenario):
    """Returns the sites of the atomic operations that it ran: (address, function, kind)."""
    result = support.run(checker(), scenario, status=None)
    assert result.returncode == 0, result.stdout + result.stderr
    sites = [line.split() for line in result.stdout.splitlines()[1:]]
    calls = [hex(int(address, 16) - 1) for address, _ in sites]
    functions = support.run("addr2line", "-fe", checker(), *calls).stdout.splitlines()[::2]
    return [(address, function, kind) for (address, kind), function in zip(sites, functions)]


@pytest.mark.parametrize("scenario", sorted({row[0] for row in WEAKENINGS}))
def test_no_execution_has_a_fault(scenario):
    assert explore(scenario)


@pytest.mark.parametrize("scenario, function, kind, order", WEAKENINGS)
def test_a_weaker_order_is_found_out(scenario, function, kind, order):
    sites = [address for address, *site in explore(scenario) if site == [function, kind]]
    assert sites
    result = support.run(checker(), scenario, order, *sites, status=1)
    assert result.stdout.startswith("fault: ")
