"""Programs and libraries with each allocator, built once for a test file's run."""
import functools
import re
from pathlib import Path

from lib import support
from lib.harness import program, shared_directory

KNOWN_FIGURES = "lib/programs/known_figures.c"
SCRIPTED_API = "allocators/programs/scripted_api.c"
ENTRIES = "allocators/programs/allocator_entry_points.cpp"
HOST = "allocators/programs/plugin_host.c"
OWN_MALLOC = "allocators/programs/own_malloc.c"
LIBRARY = ("-shared", "-fPIC")


@functools.cache
def system_file(name):
    path = Path(support.run("gcc", f"-print-file-name={name}").stdout.strip())
    assert path.is_absolute(), f"{name} is not installed"
    return path


def soname(library):
    """The name, with its version, under which programs load the installed library."""
    return re.search(r"SONAME +(\S+)", support.run("objdump", "-p", system_file(library)).stdout)[1]


SHARED = {"jemalloc": soname("libjemalloc.so"), "tcmalloc": soname("libtcmalloc_minimal.so"),
          "mimalloc": soname("libmimalloc.so")}
RENAMED_MIMALLOC = SHARED["mimalloc"].replace("mimalloc", "database")


def built(source, *flags, name="program", compiler=None):
    return program(source, f"-I{support.SOURCE / 'include'}", *flags, name=name, compiler=compiler)


def linked(allocator):
    return ("-Wl,--no-as-needed", system_file(SHARED[allocator]), "-Wl,--as-needed")


def static_jemalloc():
    return (system_file("libjemalloc_pic.a"), "-lm")


def static_tcmalloc():
    return (system_file("libtcmalloc_minimal.a"), "-lstdc++", "-lm")


def with_own_malloc(*flags):
    return built(KNOWN_FIGURES, support.TESTS / OWN_MALLOC, "-fno-builtin", *flags)


@functools.cache
def hookless_jemalloc():
    return (without_hooks(static_jemalloc()[0], shared_directory() / "libhookless.a"), "-lm")


@functools.cache
def prefixed_jemalloc(original=None):
    """As Rust's crates build it: it leaves malloc to the C library."""
    original = original or static_jemalloc()[0]
    archive = shared_directory() / f"prefixed_{original.name}"
    names = "malloc calloc realloc free posix_memalign aligned_alloc memalign valloc".split()
    support.run("objcopy", *[f"--redefine-sym={name}=own_{name}" for name in names], original,
                archive)
    return (archive, "-lm")


@functools.cache
def renamed_mimalloc():
    """No package has a static mimalloc. Under another name, the shared one is as good as that."""
    library = altered(system_file(SHARED["mimalloc"]), b"libmimalloc.so", b"libdatabase.so",
                      shared_directory() / RENAMED_MIMALLOC)
    return ("-Wl,--no-as-needed", library, f"-Wl,-rpath,{library.parent}")


def altered(file, old, new, name=None):
    """A copy in the current directory with some text replaced."""
    contents = Path(file).read_bytes()
    assert old in contents and len(old) == len(new)
    copy = Path(name or Path(file).name).resolve()
    copy.write_bytes(contents.replace(old, new))
    copy.chmod(0o755)
    return copy


def without_hooks(file, name=None):
    """jemalloc as it is before 5.2.0 and after 5.3.1, whose mallctl has no experimental.hooks."""
    return altered(file, b"\0experimental\0", b"\0experimentaX\0", name)


def plugin(allocate, release, *flags):
    return built("allocators/programs/allocating_plugin.c", *LIBRARY, f"-DALLOCATE={allocate}",
                 f"-DRELEASE={release}", *flags, name="plugin.so")


def preloading(*libraries):
    return {"LD_PRELOAD": ":".join(str(library) for library in libraries)}
