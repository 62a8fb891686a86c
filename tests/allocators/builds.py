"""Programs and libraries with each allocator, built once for a test file's run."""
import functools
from pathlib import Path

from lib import support
from lib.harness import program, shared_directory

KNOWN_FIGURES = "lib/programs/known_figures.c"
SCRIPTED_API = "allocators/programs/scripted_api.c"
SHARED = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4",
          "mimalloc": "libmimalloc.so.2"}
LIBRARY = ("-shared", "-fPIC")


@functools.cache
def system_file(name):
    path = Path(support.run("gcc", f"-print-file-name={name}").stdout.strip())
    assert path.is_absolute(), f"{name} is not installed"
    return path


def built(source, *flags, name="program", compiler=None):
    return program(source, f"-I{support.SOURCE / 'include'}", *flags, name=name, compiler=compiler)


def linked(allocator):
    return ("-Wl,--no-as-needed", system_file(SHARED[allocator]), "-Wl,--as-needed")


def static_jemalloc():
    return (system_file("libjemalloc_pic.a"), "-lm")


@functools.cache
def prefixed_jemalloc():
    """As Rust's crates build it: it leaves malloc to the C library."""
    archive = shared_directory() / "libprefixed.a"
    names = "malloc calloc realloc free posix_memalign aligned_alloc memalign valloc".split()
    support.run("objcopy", *[f"--redefine-sym={name}=own_{name}" for name in names],
                system_file("libjemalloc_pic.a"), archive)
    return (archive, "-lm")


def altered(file, old, new, name=None):
    """A copy in the current directory with some text replaced."""
    contents = Path(file).read_bytes()
    assert old in contents and len(old) == len(new)
    copy = Path(name or Path(file).name).resolve()
    copy.write_bytes(contents.replace(old, new))
    copy.chmod(0o755)
    return copy


def without_hooks(file):
    """jemalloc as it is before 5.2.0 and after 5.3.1, whose mallctl has no experimental.hooks."""
    return altered(file, b"\0experimental\0", b"\0experimentaX\0")


def plugin(allocate, release, *flags):
    return built("allocators/programs/allocating_plugin.c", *LIBRARY, f"-DALLOCATE={allocate}",
                 f"-DRELEASE={release}", *flags, name="plugin.so")


def preloading(*libraries):
    return {"LD_PRELOAD": ":".join(str(library) for library in libraries)}
