"""Programs that break heap tracers, with an allocator that is redirected."""
import pytest

from allocators.builds import (OWN_MALLOC, built, hookless_jemalloc, preloading, renamed_mimalloc,
                               static_tcmalloc)
from lib import support
from lib.case_runner import DIRECTORY, build, judge

# These fail untraced too: jemalloc has no pvalloc and needs more stack, and Debian's mimalloc
# neither throws nor frees for a realloc to 0. tcmalloc stands in for them.
UNFIT = {"jemalloc": ("entry_points", "tiny_stack"), "mimalloc": ("entry_points", "cxx_exceptions")}
PAIRS = {("tcmalloc" if case.stem in unfit else allocator, case.name)
         for allocator, unfit in UNFIT.items() for case in DIRECTORY.iterdir()}


@pytest.mark.parametrize("allocator, name", sorted(PAIRS))
def test_case(allocator, name):
    case = DIRECTORY / name
    archives = {"jemalloc": hookless_jemalloc, "tcmalloc": static_tcmalloc, "mimalloc": tuple}
    build(case, linked=["-x", "none", "-Wl,-u,malloc", *archives[allocator]()])
    first = renamed_mimalloc()[1:2] * (allocator == "mimalloc")
    recording = judge(case, **preloading(*first, support.SHIM))
    assert recording.records["#allocator"][0].startswith(allocator)
    assert not [text for text in recording.records["#warning"] if "missing" in text]


@pytest.mark.parametrize("name", ["tiny_stack.c", "cxx_exceptions.cpp"])
def test_case_with_a_malloc_of_its_own(name):
    functions = built(OWN_MALLOC, "-c", "-fno-builtin", name="bump.o")
    build(DIRECTORY / name, linked=[functions])
    assert judge(DIRECTORY / name).records["#allocator"][0].startswith("malloc in")
