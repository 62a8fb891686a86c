"""What the shim adds to a program: symbols, and no frames."""
import re

from lib import harness, support
from lib.recording import Recording


def test_it_needs_only_the_c_library():
    needed = re.findall(r"NEEDED.*\[(.*)\]", support.run("readelf", "-d", support.SHIM).stdout)
    assert [name for name in needed if not name.startswith("ld")] == ["libc.so.6"]


def test_it_exports_the_hooks_and_none_of_its_internals():
    listing = support.run("nm", "-D", "--defined-only", support.SHIM).stdout
    names = {line.split()[-1].partition("@")[0] for line in listing.splitlines()}
    assert names >= set("""malloc calloc realloc reallocarray free free_sized free_aligned_sized
                           posix_memalign aligned_alloc memalign valloc pvalloc mmap munmap mremap
                           pthread_create""".split())
    assert not [name for name in names if name.startswith(("ht_", "_Unwind", "_U", "dlopen"))]


def test_its_wrappers_are_in_no_stack():
    support.trace(harness.program("tracing/programs/sampling_patterns.c"))
    stacks = support.folded()
    assert any("pthread_create" in frame for stack in stacks for frame in stack)
    assert not [text for text in Recording().strings if "libheaptrace" in text]
