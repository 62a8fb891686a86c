"""An allocator that is linked into a module is found and redirected, with or without names."""
import json
import re
from pathlib import Path

import pytest

from allocators.builds import (ENTRIES, HOST, KNOWN_FIGURES, LIBRARY, OWN_MALLOC, RENAMED_MIMALLOC,
                               SCRIPTED_API, built, hookless_jemalloc, plugin, prefixed_jemalloc,
                               preloading, renamed_mimalloc, static_jemalloc, static_tcmalloc,
                               with_own_malloc)
from allocators.figures import check_known_figures, check_own_entries, innermost
from lib import support
from lib.harness import finished

SITES = {"allocate", "resize", "work", "reallocarray", "mi_reallocarray"}
STANDARD = "malloc calloc realloc free memalign aligned_alloc valloc posix_memalign".split()


def stripped(program):
    support.run("strip", "-o", "program", program)
    return Path("program").resolve()


def check_totals(program, allocator, **settings):
    known = json.loads(support.trace(program, env=settings).stdout)
    assert not finished().records["#warning"]
    report = support.report()
    assert {name: report["totals"][name] for name in known} == known
    assert [name.split()[0] for name in report["allocators"]] == [allocator]


@pytest.mark.parametrize("is_fixed", [False, True])
def test_stripped_jemalloc_without_hooks(is_fixed):
    flags = ["-no-pie", "-fno-pie"] * is_fixed
    check_totals(built(KNOWN_FIGURES, "-s", *flags, *hookless_jemalloc()), "jemalloc")


def test_jemalloc_with_background_threads(tmp_path):
    support.trace(built("allocators/programs/background_threads.c", *static_jemalloc()))
    check_known_figures(built(KNOWN_FIGURES, *hookless_jemalloc()), "jemalloc",
                        MALLOC_CONF="background_thread:true", XDG_CACHE_HOME=tmp_path)


def test_jemalloc_that_checks_the_sizes_of_releases(tmp_path):
    program = built(ENTRIES, "-DJEMALLOC", *hookless_jemalloc())
    check_own_entries(program, "jemalloc", MALLOC_CONF="junk:true", XDG_CACHE_HOME=tmp_path)


def test_two_allocators_in_one_module():
    """Any library that exports scalable_malloc counts as having TBB's allocator in it."""
    names = [f"-D{name}=scalable_{name}" for name in STANDARD]
    second = built(OWN_MALLOC, "-c", "-fPIC", "-fno-builtin", *names, name="second.o")
    library = plugin("scalable_malloc", "scalable_free", second, "-Wl,-u,own_malloc",
                     *prefixed_jemalloc())
    support.trace(built(HOST), library,
                  env={"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"})
    recording = finished()
    assert recording.calls("plugin_work") == 100
    assert {name.split()[0] for name in recording.records["#allocator"]} == \
        {"glibc", "jemalloc", "tbbmalloc"}


def test_the_first_arena_is_not_taken_for_the_shims():
    support.trace(built(SCRIPTED_API), "keep=30000",
                  env=preloading(renamed_mimalloc()[1], support.SHIM))
    report = support.analyze("--memory")
    assert float(re.search(r"([\d.]+) MB +heaptrace's own", report)[1]) < 15, report


@pytest.mark.parametrize("allocator, flags", [("tcmalloc", static_tcmalloc),
                                              ("mimalloc", renamed_mimalloc)])
def test_known_figures(allocator, flags):
    _, recording = check_known_figures(built(KNOWN_FIGURES, *flags()), allocator,
                                       **preloading(*flags()[1:2] * (allocator == "mimalloc"),
                                                    support.SHIM))
    assert innermost(recording) <= SITES


def test_a_malloc_of_its_own():
    check_totals(with_own_malloc(), "malloc")
    library = built(OWN_MALLOC, *LIBRARY, "-fno-builtin", name="bump.so")
    check_totals(built(KNOWN_FIGURES), "malloc", **preloading(library, support.SHIM))


@pytest.mark.parametrize("runtime", [(), ("-static-libstdc++",)])
@pytest.mark.parametrize("allocator, flags", [("jemalloc", hookless_jemalloc),
                                              ("tcmalloc", static_tcmalloc)])
def test_own_entry_points_and_exceptions(allocator, flags, runtime):
    program = built(ENTRIES, f"-D{allocator.upper()}", "-rdynamic", *flags(), *runtime)
    check_own_entries(program, allocator)
    whole = finished()
    support.trace(stripped(program), "throw")
    bare = finished()
    assert (bare.allocations, bare.allocated_bytes, bare.records["#warning"]) == \
        (whole.allocations, pytest.approx(whole.allocated_bytes, abs=len(str(program))), [])


def test_the_hooks_record_the_same_blocks_and_stacks():
    def run(**settings):
        support.trace(built(ENTRIES, "-DJEMALLOC", *static_jemalloc()), env=settings)
        recording = finished(below="work")
        return sorted((recording.infos[info][0], count,
                       [frame for frame in recording.stack(info) if "operator new" not in frame[0]])
                      for info, count in recording.allocated.items())

    redirected = run()
    assert len(redirected) > 15 and run(HEAPTRACE_PATCH=0) == redirected


def test_the_programs_own_hooks_work_and_the_setting_forbids_any_change():
    program = built("allocators/programs/own_jemalloc_hooks.c", *static_jemalloc())
    for patch in (1, 0):
        changed = int(support.trace(program, env={"HEAPTRACE_PATCH": patch}).stdout)
        recording = finished()
        assert (recording.calls(), recording.live_blocks(), changed > 0) == (300, 0, patch)
        assert not recording.records["#warning"]


def bump_functions():
    names = [f"-D{name}=bump_{name}" for name in STANDARD]
    return built(OWN_MALLOC, "-c", "-fno-builtin", *names, name="bump.o")


def with_odd_prologues(source, *flags):
    return built(source, support.TESTS / "allocators/programs/odd_prologues.S", bump_functions(),
                 "-fno-builtin", *flags)


def test_prologues_that_are_awkward_to_move():
    check_totals(with_odd_prologues(KNOWN_FIGURES), "malloc")


def test_one_that_cannot_move_leaves_all_as_they_are():
    support.trace(with_odd_prologues(KNOWN_FIGURES, "-DLOOPING"))
    recording = finished()
    assert recording.calls("allocate") == 0
    assert "leaves no room for a jump" in recording.records["#warning"][0]


def test_a_stack_is_whole_from_every_instruction_of_a_detour():
    program = with_odd_prologues("allocators/programs/stepped_calls.c", "-mno-red-zone")
    calls = int(support.trace(program).stdout)
    stacks = finished().callers()
    assert sum(stacks.values()) == calls >= 200
    for stack in stacks:
        assert re.search(r"^marked_site on_step .* stepping main ", " ".join(stack))


def test_the_names_of_a_debug_file_are_used():
    """A realloc that never releases can be known only by its name."""
    Path("exports").write_text("{ global: malloc; free; local: *; };")
    program = built("allocators/programs/resizing.c", support.TESTS / OWN_MALLOC, "-fno-builtin",
                    "-rdynamic", f"-Wl,--version-script={Path('exports').resolve()}")
    support.run("objcopy", "--only-keep-debug", program, "program.debug")
    support.run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", program, "program")
    support.trace("./program")
    assert finished().peak_bytes == 3000
    Path("program.debug").unlink()
    support.trace("./program")
    assert finished().peak_bytes != 3000


def test_a_heap_of_its_own_is_warned_of_by_the_report_and_the_launcher():
    source = Path("heap.c")
    source.write_text("#include <mimalloc.h>\n"
                      "void *take(size_t size) { return mi_heap_malloc(mi_heap_new(), size); }\n"
                      "void keep(void *block) { (void)block; }\n")
    library = plugin("take", "keep", source.resolve(), *renamed_mimalloc())
    launched = support.run(support.LAUNCHER, "-o", "out.zst", built(HOST), library)
    [warning] = support.report()["warnings"]
    assert warning.startswith(f"some blocks of mimalloc in {RENAMED_MIMALLOC} are missing")
    assert "heap of its own" in warning and warning in " ".join(launched.stderr.split())


@pytest.mark.parametrize("flags", [(), ("-O1",), ("-march=native",)])
def test_a_caller_that_knows_which_registers_malloc_changes(flags):
    program = built("allocators/programs/same_file_malloc.c", "-fno-builtin", *flags)
    assert support.trace(program).stdout == support.run(program).stdout
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (1000, 0)
    assert not recording.records["#warning"]


def test_a_malloc_that_is_inlined_is_warned_of():
    support.trace(built("allocators/programs/same_file_malloc.c", "-fno-builtin", "-DINLINE"))
    assert "the compiler has inlined it" in finished().records["#warning"][0]


def test_an_inlined_fast_path_of_jemalloc_leaves_it_to_the_hooks():
    inliner = (support.TESTS / "allocators/programs/inlined_malloc.c", "-rdynamic")
    check_totals(built(KNOWN_FIGURES, *inliner, *static_jemalloc()), "jemalloc")
    support.trace(built(KNOWN_FIGURES, *inliner, *hookless_jemalloc()))
    recording = finished()
    assert recording.calls("allocate") == 0
    assert "link-time optimization" in recording.records["#warning"][0]


def test_the_release_of_an_unseen_block_is_warned_of():
    support.trace(built("allocators/programs/resizing.c", support.TESTS / OWN_MALLOC,
                        "-fno-builtin", "-DRELEASE_STRANGER"))
    [warning] = finished().records["#warning"]
    assert "has released blocks that heaptrace did not see" in warning
