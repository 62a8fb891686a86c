"""Versions of allocators that Debian 12 lacks, as stand-ins, and the advice for each allocator."""
import re

import pytest

from allocators.builds import LIBRARY, SHARED, built, linked, system_file
from lib import support
from lib.harness import finished

FUTURE_MIMALLOC = "allocators/programs/future_mimalloc.c"


def fake_jemalloc(mallocx, option):
    return built("allocators/programs/fake_jemalloc.c", f"-DMALLOCX={mallocx}",
                 f'-DOPTION="{option}"')


@pytest.mark.parametrize("first", ["mallocx", "realloc"])
@pytest.mark.parametrize("option", ["prof_bt_max", "abort"])
@pytest.mark.parametrize("mallocx", [6, 7])
def test_either_numbering_of_jemalloc_whatever_its_options(mallocx, option, first):
    support.trace(fake_jemalloc(mallocx, option), first)
    recording = finished()
    assert (recording.allocations, recording.allocated_bytes, recording.peak_bytes,
            recording.live_bytes) == (4, 6500, 5000, 0)
    assert not recording.records["#warning"]


def test_an_unknown_kind_of_call():
    support.trace(fake_jemalloc(7, "abort"), "unknown")
    [warning] = finished().records["#warning"]
    assert "a kind of call that heaptrace does not know" in warning
    assert finished().allocated_bytes == 6500


def test_an_entry_point_is_never_the_site():
    support.trace(fake_jemalloc(6, "abort"), "mallocx")
    assert any("je_call_with_usize" in stack for stack in support.folded())
    row = r"^ +[\d.]+ k?B +\d+% +(?:[\d,]+ blocks? +)?(\w+)"
    assert set(re.findall(row, support.analyze(), re.M)) == {"main"}


def run_user_of_mimalloc(way, *flags):
    library = built(FUTURE_MIMALLOC, *LIBRARY, "-DLIBRARY", "-Wl,-soname,libmimalloc.so.9",
                    name="libmimalloc.so.9")
    link = ("-Wl,--no-as-needed", library, f"-Wl,-rpath,{library.parent}")
    if way == "linked":
        support.trace(built(FUTURE_MIMALLOC, *flags, *link))
    else:
        support.trace(built("allocators/programs/plugin_host.c", *link * (way == "later plugin")),
                      built(FUTURE_MIMALLOC, *flags, *LIBRARY, *link, name="program.so"))
    return finished(below="plugin_work")


def test_newer_entry_points_of_mimalloc():
    recording = run_user_of_mimalloc("linked")
    assert (recording.allocations, recording.allocated_bytes, recording.live_bytes) == \
        (3000, 224000, 0)
    assert not recording.records["#warning"]


@pytest.mark.parametrize("way", ["linked", "plugin", "later plugin"])
def test_unknown_entry_points_are_warned_of(way):
    [warning] = run_user_of_mimalloc(way, "-DUNKNOWN").records["#warning"]
    assert warning.startswith("program")
    assert sorted(re.findall(r"mi_\w+", warning)) == ["mi_free_tagged", "mi_malloc_tagged"]


@pytest.mark.parametrize("name", [SHARED["tcmalloc"], SHARED["mimalloc"], "libtbbmalloc.so.2"])
def test_every_export_of_a_real_library_is_known_or_harmless(name, tmp_path):
    library = system_file(name)
    symbols = [line.split() for line in
               support.run("nm", "-D", "--defined-only", library).stdout.splitlines()]
    # Its arguments have changed places between versions.
    names = {fields[2] for fields in symbols if fields[1] in "TW"} - {"_aligned_malloc"}
    assert len(names) > 20
    source = tmp_path / "imports.c"
    source.write_text("".join(f"void {name}(); void *use_{name} = {name};\n" for name in names) +
                      "int main(void) { return 0; }\n")
    support.trace(support.build(source, "-w", "-fno-builtin", library))
    assert not finished().records["#warning"]


@pytest.mark.parametrize("allocator, advice", [
    (None, "malloc_trim"), ("jemalloc", "dirty_decay_ms"), ("tcmalloc", "ReleaseFreeMemory"),
    ("mimalloc", "mi_collect"), ("tbb", "TBBMALLOC_CLEAN_ALL_BUFFERS")])
def test_advice_on_free_memory_fits_the_allocator(allocator, advice):
    flags = linked(allocator) if allocator in SHARED else \
        ("-Wl,--no-as-needed", "-ltbbmalloc_proxy") if allocator else ()
    support.trace(built("allocators/programs/scripted_api.c", *flags), "sparse=40000")
    [finding] = [text for text in support.report("--memory")["memory"]["findings"]
                 if "free or overhead" in text]
    assert advice in finding and ("malloc_trim" in finding) == (allocator is None)
    assert not finished().records["#warning"]
