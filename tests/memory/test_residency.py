"""The table of all memory adds up to the kernel's figures, and says what stands out."""
import ctypes.util
import os
import shutil
import time

import pytest

from lib import harness, support
from memory.address_space import MIB, memory, program, records, status

COLUMNS = ("reserved_bytes", "accessible_bytes", "resident_bytes")


def figures(row):
    return [row[column] for column in COLUMNS]


def readings():
    return [int(fields[2], 16) for word, *fields in records() if word == "#memory"]


def test_each_kind_has_its_row_and_the_rows_add_up():
    output = support.trace(program("resident_memory"), "kinds").stdout
    table, rows = memory("--at=1000s")
    assert table["reserved_bytes"] == status(output, "VmSize")
    assert abs(table["resident_bytes"] - status(output, "VmRSS")) < 2 * MIB
    for column in COLUMNS:
        assert sum(row[column] for row in table["rows"]) == table[column]
        for row in filter(lambda row: row["parts"], table["rows"]):
            assert sum(part[column] for part in row["parts"]) == row[column]
    assert figures(rows["remainder"]) == [0, 0, 0]
    # The kernel lists these two neighbours as one. Huge pages may round each up.
    for name, size, touched in ("map_and_touch_half", 40, 20), ("map_and_touch_little", 30, 2):
        assert rows[name]["accessible_bytes"] == size * MIB
        assert 0 <= rows[name]["resident_bytes"] - touched * MIB <= 4 * MIB
    assert figures(rows["only_reserve"]) == [100 * MIB, 0, 0]
    assert figures(rows[os.path.abspath("data")]) == [8 * MIB] * 3
    assert figures(rows["live blocks"]) == [2000 * 5008] * 3
    assert not any("free" in finding for finding in table["findings"])


def test_pages_that_were_only_read_are_not_resident():
    support.trace(program("resident_memory"), "zeros")
    _, rows = memory("--at=1000s")
    assert rows["only_read"]["resident_bytes"] == 2 * MIB
    assert rows["write_beside_zeros"]["resident_bytes"] == 20 * MIB


def test_pages_shared_with_a_child_are_resident():
    support.trace(program("resident_memory"), "zeros", "forked")
    _, rows = memory("--at=1000s")
    assert rows["only_read"]["resident_bytes"] == 2 * MIB
    assert rows["write_beside_zeros"]["resident_bytes"] == 20 * MIB


def test_untouched_arenas_are_reserved_and_not_resident():
    support.trace(program("mapping_calls"), "pool", env={"MALLOC_ARENA_MAX": 64})
    _, rows = memory("--at=1000s")
    assert rows["heap"]["reserved_bytes"] >= 12 * 64 * MIB
    assert rows["heap"]["accessible_bytes"] < 4 * MIB and rows["heap"]["resident_bytes"] < MIB
    assert "MALLOC_ARENA_MAX" in support.analyze("--memory", "--at=1000s")


def test_freeing_every_second_block_leaves_half_of_the_heap_free():
    support.trace(program("resident_memory"), "fragment", 500 if harness.FULL else 100)
    table, rows = memory()
    share = rows["free or overhead"]["resident_bytes"] / rows["heap"]["resident_bytes"]
    assert 0.48 < share < 0.52
    assert any("about half of the resident heap is free" in line for line in table["findings"])


def test_a_heap_that_was_freed_just_before_exit_is_not_called_fragmented():
    support.trace(program("resident_memory"), "fragment", 100)
    finding, *_ = (line for line in memory()[0]["findings"] if "resident heap is free" in line)
    assert "just before it exited" in finding and "fragmented" not in finding


def test_a_heap_that_was_emptied_for_the_exit_needs_no_remedy():
    support.trace(program("resident_memory"), "clean-up")
    findings = " ".join(memory()[0]["findings"])
    assert "only because the program freed" in findings
    assert "fragmented" not in findings and "malloc_trim" not in findings


def test_fragmentation_is_seen_although_everything_is_freed_later():
    with harness.started(program("resident_memory"), "tidy") as process:
        assert process.stdout.readline() == "ready\n"
        harness.eventually(lambda: any(
            word == "#memory" and int(fields[2], 16) > 100e6
            and 0 < int(fields[3], 16) - 1000 * MIB < 53e6 for word, *fields in records()))
        time.sleep(0.7)  # What is freed just before the exit is no fragmentation.
        process.stdin.close()
        assert process.wait() == 0
    assert "It is fragmented" in support.analyze("--memory")


@pytest.mark.parametrize("name", ["jemalloc", "tcmalloc_minimal", "mimalloc"])
def test_another_allocators_mappings_count_as_the_heap(name):
    preload = f"{support.SHIM} {ctypes.util.find_library(name)}"
    support.trace(program("resident_memory"), "kinds", env={"LD_PRELOAD": preload})
    _, rows = memory("--at=1000s")
    assert rows["live blocks"]["resident_bytes"] >= 2000 * 5000
    assert rows["map_and_touch_half"]["accessible_bytes"] == 40 * MIB


def test_the_table_is_at_the_peak_unless_a_time_is_given():
    with harness.started(program("resident_memory"), "rise-and-fall") as process:
        for is_reached in (lambda: max(readings(), default=0) > 60 * MIB,
                           lambda: readings()[-1] < 30 * MIB):
            assert process.stdout.readline() == "ready\n"
            harness.eventually(is_reached)
            print(file=process.stdin, flush=True, end="x")
        assert process.wait() == 0
    table, rows = memory()
    assert rows["live blocks"]["resident_bytes"] >= 58 * MIB
    assert memory("--at=1000s")[1]["heap"]["reserved_bytes"] < MIB
    assert memory(f"--at={table['ms']}ms")[0]["resident_bytes"] == table["resident_bytes"]
    summary = support.analyze(env={"LC_ALL": "C"})
    assert "# heap  . RSS" in summary and "####" in summary


def test_a_program_that_becomes_undumpable_still_has_readings():
    options = harness.unprivileged()
    support.run(program("resident_memory"), "kinds", "undumpable", **options,
                env={"LD_PRELOAD": harness.shim_in(harness.installed())})
    _, rows = memory("--at=1000s", options["cwd"] / "out.zst")
    assert 2 * MIB <= rows["map_and_touch_little"]["resident_bytes"] <= 6 * MIB


def test_it_says_so_if_readings_are_not_allowed():
    options = harness.unprivileged()
    unreadable = shutil.copy(program("resident_memory"), options["cwd"])
    os.chmod(unreadable, 0o111)
    support.run(unreadable, "kinds", **options,
                env={"LD_PRELOAD": harness.shim_in(harness.installed())})
    refusal = support.run(support.ANALYZER, "--memory", options["cwd"] / "out.zst", status=1)
    assert "not allowed to sample" in refusal.stderr and "Permission denied" in refusal.stderr
