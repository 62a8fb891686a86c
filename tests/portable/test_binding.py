"""The shim reaches an allocator that comes before it, though -Bsymbolic binds names to itself."""
import pytest

from lib import harness, support


@pytest.mark.parametrize("flags, before", [(("-l:libjemalloc_pic.a", "-lm"), ""),
                                           ((), "libtcmalloc_minimal.so.4:")])
def test_derived_functions_use_the_programs_allocator(flags, before):
    support.run(harness.program("portable/derived_calls.c", *flags),
                env={"LD_PRELOAD": f"{before}{support.SHIM}"})
    recording = harness.finished()
    assert (recording.calls(), recording.live_blocks()) == (3, 0)
    assert not recording.records["#allocator"][0].startswith("glibc")
