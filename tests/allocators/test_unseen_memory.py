"""A recording says what it could not see, and says nothing when it saw everything."""
import json
import signal
import subprocess

import pytest

from allocators.builds import (HOST, KNOWN_FIGURES, LIBRARY, OWN_MALLOC, RENAMED_MIMALLOC,
                               SCRIPTED_API, built, hookless_jemalloc, linked, plugin, preloading,
                               renamed_mimalloc, static_jemalloc, static_tcmalloc, with_own_malloc)
from lib import support
from lib.harness import eventually, finished, recordings, started

RESIDENT = "Resident anonymous memory"
UNPATCHED = {"HEAPTRACE_PATCH": 0}


def check_warns(program, words, **settings):
    assert support.trace(program, env=settings).stdout == support.run(program).stdout
    [warning] = [text for text in finished().records["#warning"] if RESIDENT not in text]
    assert words in warning
    assert warning in support.report()["warnings"]


def test_a_malloc_of_its_own():
    check_warns(with_own_malloc(), "program has a malloc of its own", **UNPATCHED)
    result = support.run(support.ANALYZER)
    assert "malloc of its own" in " ".join((result.stdout + result.stderr).split())


def test_an_unknown_malloc_that_is_preloaded_first():
    library = built(OWN_MALLOC, *LIBRARY, "-fno-builtin", name="bump.so")
    check_warns(built(KNOWN_FIGURES), "bump.so has a malloc of its own", **UNPATCHED,
                **preloading(library, support.SHIM))
    known = json.loads(support.trace(built(KNOWN_FIGURES),
                                     env=preloading(support.SHIM, library)).stdout)
    recording = finished()
    assert recording.records["#allocator"] == ["malloc in bump.so"]
    assert finished(below="work").allocations == known["allocations"]
    assert not [text for text in recording.records["#warning"] if RESIDENT not in text]


def test_a_malloc_that_only_forwards_is_no_cause():
    support.trace(with_own_malloc("-DFORWARD"))
    recording = finished()
    assert recording.allocations > 6000 and not recording.records["#warning"]


@pytest.mark.parametrize("flags", [(), ("-s",)])
def test_static_tcmalloc(flags):
    check_warns(built(KNOWN_FIGURES, *flags, *static_tcmalloc()), "program has a built-in tcmalloc",
                **UNPATCHED)


def test_static_jemalloc_without_hooks():
    check_warns(built(KNOWN_FIGURES, "-s", *hookless_jemalloc()), "program has a built-in jemalloc",
                **UNPATCHED)


def test_mimalloc_inside_another_library():
    support.trace(built(HOST), plugin("mi_malloc", "mi_free", *renamed_mimalloc()), env=UNPATCHED)
    [warning] = finished().records["#warning"]
    assert warning.startswith(f"{RENAMED_MIMALLOC} has a built-in mimalloc")


def test_an_allocator_without_an_unwind_table():
    program = with_own_malloc("-fno-asynchronous-unwind-tables", "-g0")
    check_warns(program, "program has a malloc of its own that cannot be traced")


def resident_warnings(script, **settings):
    support.trace(built(SCRIPTED_API), *script.split(), env=settings)
    return sum(RESIDENT in text for name in recordings()
               for text in finished(name).records["#warning"])


@pytest.mark.parametrize("script, settings, warnings", [
    ("mmap_mb=100", {}, 1),
    ("malloc_mb=10 mmap_mb=100 mmap_mb=100", {}, 1),
    ("mmap_mb=16", {}, 1),
    ("mmap_mb=16 unmap", {}, 1),
    ("malloc_mb=5 mmap_mb=12", {}, 1),
    ("sbrk_mb=20", {}, 1),
    ("mmap_mb=10", {}, 0),
    ("mmap_mb=20 malloc_mb=40", {}, 0),
    ("reserve_mb=500 malloc_mb=10", {}, 0),
    ("tiny=700000", {}, 0),
    ("mmap_mb=20", {"HEAPTRACE_SAMPLE": "512K"}, 1),
    ("malloc_mb=30 fork mmap_mb=20", {"HEAPTRACE_FOLLOW": 1}, 1),
    ("malloc_mb=200", {}, 0),
    ("malloc_mb=50 mmap_mb=100", {}, 1),
    ("keep=150000", {"HEAPTRACE_SAMPLE": "512K"}, 0),
    ("keep=100000", {"HEAPTRACE_SAMPLE": "1G"}, 0),
    ("mmap_mb=100", {"HEAPTRACE_SAMPLE": "512K"}, 1),
    ("pause malloc_mb=100 resume", {}, 0),
    ("malloc_mb=100 fork keep=1", {"HEAPTRACE_FOLLOW": 1}, 0),
    ("malloc_mb=100 fork mmap_mb=100", {"HEAPTRACE_FOLLOW": 1}, 1),
    ("mmap_mb=100", {"HEAPTRACE_ALLOCATORS": "libc"}, 0)])
def test_resident_memory_far_above_the_heap(script, settings, warnings):
    assert resident_warnings(script, **settings) == warnings


def test_that_warning_survives_a_kill():
    def has_warned():
        return RESIDENT.encode() in subprocess.run(["zstdcat", "out.zst"],
                                                   capture_output=True).stdout

    with started(built(SCRIPTED_API), "mmap_mb=100", "wait") as process:
        eventually(has_warned)
        process.send_signal(signal.SIGKILL)
    recording = finished()
    assert recording.ending == "killed" and len(recording.records["#warning"]) == 1


def test_libc_alone():
    for program in (with_own_malloc(), built(KNOWN_FIGURES, *static_jemalloc())):
        support.trace(program, env={"HEAPTRACE_ALLOCATORS": "libc"})
        recording = finished()
        assert recording.allocations == 0 and not recording.records["#warning"]
        assert recording.records["#allocator"] == ["glibc malloc alone (HEAPTRACE_ALLOCATORS=libc)"]
    support.trace(built("allocators/programs/plugin_host.c", *linked("mimalloc")),
                  plugin("mi_malloc", "mi_free"), env={"HEAPTRACE_ALLOCATORS": "libc"})
    assert finished().calls("plugin_work") == 0


def test_a_bad_setting_is_refused():
    result = support.trace(built(SCRIPTED_API), env={"HEAPTRACE_ALLOCATORS": "glibc"})
    assert "must be all or libc" in result.stderr and not recordings()
