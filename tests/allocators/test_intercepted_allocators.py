"""Each block of jemalloc, tcmalloc and mimalloc counts once, however the program came by them."""
import json
import re
from pathlib import Path

import pytest

from allocators.builds import (ENTRIES, HOST, KNOWN_FIGURES, LIBRARY, SCRIPTED_API, SHARED, built,
                               linked, plugin, prefixed_jemalloc, preloading, static_jemalloc,
                               system_file, without_hooks)
from allocators.figures import check_known_figures, check_own_entries, innermost
from lib import support
from lib.harness import finished, recordings


def test_glibc_is_named():
    check_known_figures(built(KNOWN_FIGURES), "glibc")
    assert "glibc malloc" in support.analyze()


@pytest.mark.parametrize("way", ["linked", "after", "before"])
@pytest.mark.parametrize("allocator", SHARED)
def test_known_figures_with_a_shared_allocator(allocator, way):
    library = system_file(SHARED[allocator])
    order = {"linked": [support.SHIM], "after": [support.SHIM, library],
             "before": [library, support.SHIM]}[way]
    program = built(KNOWN_FIGURES, *linked(allocator) if way == "linked" else ())
    _, recording = check_known_figures(program, allocator, **preloading(*order))
    assert innermost(recording) <= {"allocate", "resize", "work", "reallocarray"}


@pytest.mark.parametrize("patch", [1, 0])
@pytest.mark.parametrize("unwinder", ["fast", "libunwind", "verify"])
@pytest.mark.parametrize("archive, flags", [("libjemalloc_pic.a", ()),
                                            ("libjemalloc.a", ("-no-pie", "-fno-pie"))])
def test_known_figures_with_static_jemalloc(archive, flags, unwinder, patch):
    program = built(KNOWN_FIGURES, *flags, system_file(archive), "-lm")
    known, recording = check_known_figures(program, "jemalloc", HEAPTRACE_UNWIND=unwinder,
                                           HEAPTRACE_PATCH=patch)
    assert innermost(recording) <= {"allocate", "resize", "work", "reallocarray"}
    assert re.fullmatch(r"jemalloc 5\.\d\.\d in program", recording.records["#allocator"][0])
    totals = support.report()["totals"]
    assert {name: totals[name] for name in known} == known


def test_stripping_changes_no_figure_and_no_stack():
    def run(program):
        support.trace(program)
        recording = finished()

        def depth(node):
            return 1 + depth(recording.nodes[node][1]) if node else 0
        return recording.peak_bytes, recording.live_bytes, sorted(
            (recording.infos[info][0], depth(recording.infos[info][1]), count)
            for info, count in recording.allocated.items())

    program = built(KNOWN_FIGURES, *static_jemalloc())
    support.run("strip", "-o", "stripped", program)
    whole = run(program)
    assert whole[0] > 8 << 20 and run("./stripped") == whole


def test_static_jemalloc_in_the_library_that_serves_malloc():
    library = plugin("malloc", "free", *static_jemalloc())
    check_known_figures(built(KNOWN_FIGURES), "jemalloc", **preloading(support.SHIM, library))


def test_a_wrapper_between_us_and_jemalloc():
    wrapper = built("allocators/programs/own_malloc.c", *LIBRARY, "-DFORWARD", name="wrapper.so")
    known = json.loads(support.trace(built(KNOWN_FIGURES, *linked("jemalloc")),
                                     env=preloading(support.SHIM, wrapper)).stdout)
    assert finished(below="work").allocations == known["allocations"]


@pytest.mark.parametrize("way", ["lazy", "now", "no-pie", "before"])
@pytest.mark.parametrize("allocator", SHARED)
def test_own_entry_points(allocator, way):
    flags = {"now": ["-Wl,-z,now", "-fno-plt"], "no-pie": ["-no-pie", "-fno-pie"]}.get(way, [])
    program = built(ENTRIES, f"-D{allocator.upper()}", *flags, *linked(allocator))
    first = [system_file(SHARED[allocator])] * (way == "before")
    check_own_entries(program, allocator, **preloading(*first, support.SHIM))


@pytest.mark.parametrize("patch", [1, 0])
def test_own_entry_points_of_static_jemalloc(patch):
    recording = check_own_entries(built(ENTRIES, "-DJEMALLOC", *static_jemalloc()), "jemalloc",
                                  HEAPTRACE_PATCH=patch)
    assert not [name for name in innermost(recording) if re.search("allocx|je_|fallback", name)]


def test_shared_jemalloc_without_hooks():
    without_hooks(system_file(SHARED["jemalloc"]))
    recording = check_own_entries(built(ENTRIES, "-DJEMALLOC", *linked("jemalloc")), "jemalloc",
                                  LD_LIBRARY_PATH=Path.cwd())
    assert re.fullmatch(r"jemalloc 5[.\d]* in libjemalloc.so.2", *recording.records["#allocator"])


@pytest.mark.parametrize("allocator", ["tcmalloc", "mimalloc"])
def test_a_library_that_dlopen_brings(allocator):
    prefix = allocator[:2]
    library = plugin(f"{prefix}_malloc", f"{prefix}_free", *linked(allocator))
    support.trace(built(HOST), library)
    recording = finished()
    assert (recording.calls("plugin_work"), recording.live_blocks("plugin_work")) == (100, 10)
    assert len(recording.records["#allocator"]) == 2


def test_a_later_library_is_bound_to_the_wrappers():
    support.trace(built(HOST, *linked("mimalloc")), plugin("mi_malloc", "mi_free"))
    assert finished().calls("plugin_work") == 100


def test_prefixed_jemalloc_beside_glibc():
    library = plugin("own_malloc", "own_free", *prefixed_jemalloc())
    # Its thread-local storage is too large for dlopen's default reserve.
    support.trace(built(HOST), library, plugin("malloc", "free"),
                  env={"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"})
    recording = finished()
    assert (recording.calls("plugin_work"), recording.live_blocks("plugin_work")) == (200, 20)
    assert [name.split()[0] for name in recording.records["#allocator"]] == ["glibc", "jemalloc"]


@pytest.mark.parametrize("mode", ["locked", "racing"])
@pytest.mark.parametrize("allocator", ["static", "mimalloc"])
def test_threads_match_their_ledger(allocator, mode):
    static = allocator == "static"
    program = built("lib/programs/threaded_ledger.c", *static_jemalloc() if static else ())
    first = [] if static else [system_file(SHARED[allocator])]
    ledger = support.trace(program, 1, 20_000, mode, env=preloading(*first, support.SHIM)).stdout
    recording = finished(below="step")
    assert [recording.allocations, recording.allocated_bytes, recording.peak_bytes,
            recording.live_bytes] == [int(figure) for figure in ledger.split()]


def test_sampling_static_jemalloc():
    support.trace(built(SCRIPTED_API, *static_jemalloc()), "keep=100000",
                  env={"HEAPTRACE_SAMPLE": "32K"})
    recording = finished()
    assert recording.peak_bytes == pytest.approx(100e6, rel=0.15)
    assert recording.calls() == recording.allocations and not recording.records["#warning"]


def test_a_followed_child_has_static_jemalloc_too():
    support.trace(built(SCRIPTED_API, *static_jemalloc()), "keep=3", "fork", "keep=5",
                  env={"HEAPTRACE_FOLLOW": 1})
    both = [finished(name) for name in recordings()]
    assert sorted(recording.calls() for recording in both) == [3, 5]
    assert both[0].records["#allocator"] == both[1].records["#allocator"] != []


def test_a_program_on_glibc_finds_no_other_allocator():
    support.trace(built(SCRIPTED_API), "probe")


def test_rustc():
    Path("small.rs").write_text("pub fn twice(x: u32) -> u32 { 2 * x }\n")
    rustc = Path(support.run("rustc", "--print", "sysroot").stdout.strip()) / "bin" / "rustc"
    support.trace(rustc, "--crate-type=lib", "--emit=metadata", "small.rs")
    assert re.search(r"\brustc_[a-z_]+\b", support.analyze("--by=crate"))
    assert support.report()["totals"]["allocations"] > 1000
