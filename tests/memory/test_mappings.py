"""The recorded mappings agree with the kernel's, and are charged to the calls that made them."""
import ctypes.util
import mmap
import os

import pytest

from lib import harness, support
from memory.address_space import MIB, REFUSE, below, forbid, mapped, program, records, status

PAGE = mmap.PAGESIZE
ARENAS = {"MALLOC_ARENA_MAX": 64}


def pages_by_calls():
    """Each page's protection, from the records of calls alone, without what readings corrected."""
    pages = {}
    for word, *fields in records():
        trace = {"#map": 4, "#unmap": 2, "#protect": 3}.get(word)
        if trace is None or fields[trace] == "0":
            continue
        start, size = int(fields[0], 16), int(fields[1], 16)
        for page in range(start, start + size, PAGE):
            if word == "#unmap":
                pages.pop(page, None)
            elif word == "#map" or page in pages:
                pages[page] = int(fields[2], 16)
    return pages


@pytest.mark.parametrize("seed", range(1, 6))
def test_random_calls_agree_with_the_kernel(seed):
    first, *lines = support.trace(program("mapping_calls"), "shuffle", seed).stdout.splitlines()
    low, high = (int(field, 16) for field in first.split())
    expected, total = {}, 0
    for line in lines:
        place, permissions, *_ = line.split()
        start, end = (int(field, 16) for field in place.split("-"))
        total += 0 if line.endswith("[vsyscall]") else end - start
        protection = sum(bit for bit, letter in zip((1, 2, 4), permissions) if letter != "-")
        expected |= dict.fromkeys(range(max(start, low), min(end, high), PAGE), protection)
    assert len(expected) > 100
    assert {page: how for page, how in pages_by_calls().items() if low <= page < high} == expected
    assert support.report("--pages-as-heap")["totals"]["leaked_bytes"] == total


def test_threads_that_race_for_addresses_keep_their_own_mappings():
    support.trace(program("mapping_calls"), "race")
    assert below(mapped(), "race_for_addresses") == 4 * 300 * 3 * PAGE


def test_arenas_and_stacks_are_charged_to_their_creators():
    output = support.trace(program("mapping_calls"), "pool", env=ARENAS).stdout
    totals = support.report("--pages-as-heap")["totals"]
    assert totals["leaked_bytes"] == status(output, "VmSize")
    assert abs(totals["peak_bytes"] - status(output, "VmPeak")) <= 64 * MIB + MIB
    stacks = mapped()
    assert below(stacks, "use_arena", "new_heap") + below(stacks, "use_arena", "malloc arena") \
        == 12 * 64 * MIB
    sizes = [thread["stack_size_bytes"] for thread in support.report()["threads"][1:]]
    assert 0 <= below(stacks, "start_pool", "pthread_create") - sum(sizes) < MIB
    assert "pthread_create" in support.analyze("--pages-as-heap", "--format=massif")
    assert 0 < below(stacks, "[heaptrace's own]") < 32 * MIB
    assert below(stacks, "[no call seen]") < MIB


def test_an_arena_is_labelled_without_debug_information():
    support.trace(program("mapping_calls"), "pool", env=ARENAS | {"HEAPTRACE_RAW": 1})
    os.mkdir("empty")
    assert below(mapped("--sysroot=empty"), "malloc arena") == 12 * 64 * MIB


@pytest.mark.parametrize("settings", [{}, {"HEAPTRACE_SAMPLE": "512K"}])
def test_every_way_to_map_is_seen(settings):
    output = support.trace(program("mapping_calls"), "every-way", env=settings).stdout
    stacks = mapped()
    assert below(stacks, "map_directly") == 7 * MIB
    assert below(stacks, "allocate_large_block", "realloc") == 50 * MIB - PAGE
    assert below(stacks, "move_break") == 4 * MIB
    assert below(stacks, "load_library", "dlopen") > 100_000
    assert below(mapped(cost="allocated"), "load_and_unload") > 0
    assert below(stacks, "load_and_unload") == 0
    assert 20 * MIB <= below(stacks, "[no call seen]") < 21 * MIB
    assert below(stacks, "[present at start]", "libc.so") > MIB
    assert sum(stacks.values()) == status(output, "VmSize")
    assert any(word == "#discard" and fields[1] == f"{MIB:x}" and fields[2] != "0"
               for word, *fields in records())
    assert not support.report("--pages-as-heap")["estimated"]


def test_heap_totals_leave_mappings_out_and_heaptrack_reads_the_file():
    support.trace(program("mapping_calls"), "every-way")
    with_pages = support.report()["totals"]
    printed = support.run("heaptrack_print", "out.zst")
    assert printed.stderr == ""
    assert f"calls to allocation functions: {with_pages['allocations']} " in printed.stdout

    support.trace(program("mapping_calls"), "every-way", env={"HEAPTRACE_PAGES": 0})
    without = support.report()["totals"]
    assert all(with_pages[key] == without[key] for key in ("allocations", "peak_bytes"))
    assert not [word for word, *_ in records() if word in ("#map", "#memory")]
    for option in ("--pages-as-heap", "--memory"):
        refusal = support.run(support.ANALYZER, option, status=1)
        assert "HEAPTRACE_PAGES=0" in refusal.stderr


def test_glibc_is_redirected_from_beyond_the_reach_of_a_near_jump(tmp_path):
    """The library lies between the shim and glibc."""
    (tmp_path / "wide.c").write_text("char wide[300 << 20];")
    library = support.build(tmp_path / "wide.c", "-shared", "-fPIC")
    support.trace(program("mapping_calls"), "pool",
                  env=ARENAS | {"LD_PRELOAD": f"{support.SHIM}:{library}"})
    assert support.report("--pages-as-heap")["warnings"] == []
    assert below(mapped(), "use_arena") >= 12 * 64 * MIB


def forbid_writable_code():
    """As systemd's MemoryDenyWriteExecute does."""
    forbid({"x86_64": 10, "aarch64": 226}, REFUSE, mmap.PROT_WRITE | mmap.PROT_EXEC)


@pytest.mark.parametrize("how", [{"preexec_fn": forbid_writable_code},
                                 {"env": {"HEAPTRACE_UNWIND": "libunwind"}}])
def test_without_redirection_it_says_what_is_missing(how):
    output = support.trace(program("mapping_calls"), "every-way", **how).stdout
    report = support.report("--pages-as-heap")
    assert any("glibc's own calls" in warning for warning in report["warnings"])
    assert report["totals"]["leaked_bytes"] == status(output, "VmSize")
    assert below(mapped(), "map_directly") == 7 * MIB
    assert support.report()["warnings"] == []

    support.trace(program("mapping_calls"), "pool", **how)
    sizes = [thread["stack_size_bytes"] for thread in support.report()["threads"][1:]]
    assert 0 <= below(mapped(), "start_pool") - sum(sizes) < MIB


def test_another_librarys_mmap_is_recorded_once():
    library = ctypes.util.find_library("tcmalloc_minimal")
    support.trace(program("mapping_calls"), "every-way",
                  env={"LD_PRELOAD": f"{support.SHIM} {library}"})
    assert below(mapped(cost="allocated"), "map_directly") == 10 * MIB


def test_a_followed_child_has_what_it_inherited():
    output = support.trace(program("mapping_calls"), "inherit", env={"HEAPTRACE_FOLLOW": 1}).stdout
    child, = set(harness.recordings()) - {"out.zst"}
    stacks = mapped(child)
    assert sum(stacks.values()) == status(output, "VmSize")
    assert 7 * MIB <= below(stacks, "[present at start]", "anonymous memory") < 8 * MIB
    assert below(stacks, "allocate_large_block") == 50 * MIB - PAGE
    assert "older than the recording" in support.analyze("--memory", child)
