"""heaptrace.h, and heaptrack's heaptrack_api.h."""
import pytest

from allocators.builds import LIBRARY, SCRIPTED_API, built
from lib import support
from lib.harness import finished, installed, recordings

STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")
EVERYTHING = "pool pause keep=1 resume mark=here".split()


def check_pool(program):
    support.trace(program, "pool")
    recording = finished(below="use_pool")
    assert (recording.calls("use_pool"), recording.peak_bytes, recording.live_bytes) == \
        (11, 1000 + 150, 10)
    assert recording.records["#allocator"] == ["glibc malloc", "the program's pools"]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", STRICT),
    ("gcc", ("-no-pie", "-fno-pie", "-O0")),
    ("gcc", ("-flto", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections")),
    ("gcc", ("-fuse-ld=gold", "-Wl,--gc-sections")),
    ("g++", STRICT),
    ("clang", ("-Wno-unknown-attributes", *STRICT)),
    ("clang++", ("-Wno-unknown-attributes", "-Wno-deprecated", "-no-pie", "-fno-pie"))])
def test_the_header_works_traced_and_does_nothing_untraced(compiler, flags):
    program = built(SCRIPTED_API, *flags, compiler=compiler)
    assert support.run(program, *EVERYTHING).stderr == "" and not recordings()
    check_pool(program)


def test_a_static_program_can_use_the_header():
    support.run(built(SCRIPTED_API, "-static"), *EVERYTHING)


def test_a_library_that_dlopen_brings():
    library = built(SCRIPTED_API, *LIBRARY, "-Duse_pool=plugin_work", name="pool.so")
    support.trace(built("allocators/programs/plugin_host.c"), library, "close", library)
    assert finished().calls("plugin_work") == 2 * 11


@pytest.mark.parametrize("flags", [(), ("-DHEAPTRACK_API_DLSYM",)])
def test_heaptrack_api(flags):
    check_pool(built(SCRIPTED_API, "-DHEAPTRACK", *flags))


def test_pools_are_off_with_libc_alone():
    support.trace(built(SCRIPTED_API), "pool", env={"HEAPTRACE_ALLOCATORS": "libc"})
    assert finished().allocated_bytes == 1000


def test_pools_are_sampled():
    # Each kept block takes the last pool's address, so that no pool's block is reported twice.
    support.trace(built(SCRIPTED_API), *["pool", "keep=1"] * 2000, env={"HEAPTRACE_SAMPLE": 100})
    assert finished().live_bytes - 2000 * 1000 == pytest.approx(2000 * 10, rel=0.4)


def test_a_pause_leaves_out_allocations_but_not_releases():
    support.trace(built(SCRIPTED_API), *"keep=3 pause free keep=50 resume free keep=4".split())
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (7, 6)


def test_marks_bound_a_window_exactly():
    support.trace(built(SCRIPTED_API), *"keep=3 mark=begin keep=50 mark=end keep=4".split())
    assert finished().records["#mark"] == ["begin", "end"]
    assert support.report("--from=begin", "--to=end")["totals"]["allocations"] == 50


def test_any_name_makes_a_valid_mark():
    support.trace(built(SCRIPTED_API), "mark", "mark=", "mark=a\n+ 1", "mark=" + "x" * 9000)
    assert finished().records["#mark"] == ["unnamed", "unnamed", r"a\x0a+ 1", "x" * 256]


def test_pkg_config_finds_the_header_in_a_moved_tree():
    flags = support.run("pkg-config", "--cflags", "--libs", "heaptrace",
                        env={"PKG_CONFIG_PATH": installed() / "share" / "pkgconfig"}).stdout
    assert str(installed()) in flags
    check_pool(support.build(SCRIPTED_API, *flags.split()))


def test_sizes_beyond_31_bits():
    sizes = [(1 << 31) - 1, 1 << 31, (1 << 32) + 5, 1 << 31, 1 << 40]
    support.trace(built(SCRIPTED_API), *[f"report={size}" for size in sizes])
    recording = finished()
    assert (recording.allocations, recording.live_bytes) == (len(sizes), sum(sizes))
