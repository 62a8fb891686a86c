"""Scans for leaks work with every allocator that is traced."""
import functools

import pytest

from allocators.builds import (OWN_MALLOC, built, hookless_jemalloc, linked, renamed_mimalloc,
                               static_jemalloc, static_tcmalloc)
from lib import harness, support
from lib.attaching import running, tell
from lib.scans import add, only_scan, read_scans

ALLOCATORS = {
    "shared jemalloc": lambda: linked("jemalloc"),
    "shared mimalloc": lambda: linked("mimalloc"),
    "shared tcmalloc": lambda: linked("tcmalloc"),
    "tbb": lambda: ("-Wl,--no-as-needed", "-ltbbmalloc_proxy"),
    "built-in jemalloc": hookless_jemalloc,
    "built-in mimalloc": renamed_mimalloc,
    "built-in tcmalloc": static_tcmalloc,
    "its own": lambda: (support.TESTS / OWN_MALLOC, "-fno-builtin"),
}


@functools.cache
def own_leak(allocator):
    """Older versions of tcmalloc replace their first MallocExtension, and drop it."""
    if "tcmalloc" not in allocator:
        return (0, 0)
    support.trace(built("lib/programs/scripted_steps.c", *ALLOCATORS[allocator]()),
                  env={"HEAPTRACE_OUTPUT": "idle.zst"})
    leak = only_scan("idle.zst").unreachable
    assert leak in [(8, 1), (0, 0)]
    return leak


def check_figures(printed, allocator):
    lost_bytes, lost_blocks, *kept = map(int, printed.split())
    scan = only_scan()
    assert scan.unreachable == add((lost_bytes, lost_blocks), own_leak(allocator))
    assert scan.retained["global", 0, "kept_list"] == tuple(kept)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_lost_blocks_are_found(allocator):
    program = built("lib/programs/lost_and_kept.c", *ALLOCATORS[allocator]())
    check_figures(support.trace(program).stdout, allocator)


@pytest.mark.parametrize("function", ["sbrk", "__libc_malloc"])
@pytest.mark.parametrize("allocator", ["glibc", "shared jemalloc", "shared tcmalloc"])
def test_memory_beside_the_allocators_is_a_root(allocator, function):
    program = built("lib/programs/lost_and_kept.c", f"-DUNSEEN_MEMORY={function}",
                    *ALLOCATORS.get(allocator, tuple)())
    lost = tuple(map(int, support.trace(program).stdout.split()[:2]))
    # tcmalloc defines __libc_malloc too, and then that block is lost with the one below it.
    seen = (5096, 2) if "tcmalloc" in allocator and function == "__libc_malloc" else (0, 0)
    assert only_scan().unreachable == add(lost, own_leak(allocator), seen)


def test_with_the_hooks_of_jemalloc():
    program = built("lib/programs/lost_and_kept.c", *static_jemalloc())
    check_figures(support.trace(program, env={"HEAPTRACE_PATCH": 0}).stdout, "jemalloc")


@pytest.mark.parametrize("allocator", [name for name in ALLOCATORS if name != "its own"])
def test_busy_threads_lose_nothing(allocator):
    program = built("lib/programs/busy_threads.c", *ALLOCATORS[allocator]())
    with running(program, env=harness.PRELOAD | harness.QUIET) as process:
        tell(process, "s" * 10)
    scans = read_scans()[0]
    assert len(scans) == 11 and all(scan.unreachable <= own_leak(allocator) for scan in scans)
