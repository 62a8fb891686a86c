"""What the shim calls for itself goes straight to the C library, past any other library."""
from pathlib import Path

import pytest

from lib import harness, support
from lib.harness import QUIET, finished, scripted

# Each function traps if it is called before the constructor, and afterwards jumps to the next.
STRICT_FUNCTION = """
static void *next_{0} __attribute__((used));
__asm__(".text; .globl {0}; .type {0}, @function; {0}: jmp *next_{0}(%rip)");
"""
STRICT_START = """
void *dlvsym(void *, const char *, const char *);
__attribute__((constructor)) static void start(void)
{
    void *(*find)(void *, const char *) = dlvsym((void *)-1, "dlsym", "GLIBC_2.2.5");
"""


def strict_interposer():
    """Replaces all that the shim imports, and the hooked functions that it needs itself."""
    listing = support.run("readelf", "-W", "--dyn-syms", support.SHIM).stdout.splitlines()
    names = {fields[7].partition("@")[0] for fields in map(str.split, listing)
             if len(fields) > 7 and fields[3] == "FUNC" and fields[6] == "UND"}
    names = {name for name in names if not name.startswith("__")} - {"dlvsym"}
    assert {"dlsym", "dlopen", "strlen", "dl_iterate_phdr"} <= names
    names |= {"clone", "fork", "vfork", "execve", "mmap", "munmap", "mprotect", "madvise", "prctl",
              "syscall", "pthread_create", "dlclose"}
    Path("strict.c").write_text(
        "".join(STRICT_FUNCTION.format(name) for name in names) + STRICT_START +
        "".join(f'\tnext_{name} = find((void *)-1, "{name}");\n' for name in names) + "}\n")
    return support.build(Path("strict.c").resolve(), "-shared", "-fPIC")


@pytest.mark.parametrize("order", [1, -1])
def test_no_function_of_another_library_is_called_before_its_constructor(order):
    preload = [str(support.SHIM), str(strict_interposer())][::order]
    support.run(*scripted("mark=3 thread"), env={"LD_PRELOAD": " ".join(preload)})
    assert finished().calls() >= 3


def fixed_layout():
    """Old sanitizers need this on new kernels; containers may forbid it."""
    prefix = ["setarch", "-R"]
    return prefix if support.run(*prefix, "true", status=None).returncode == 0 else []


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-fsanitize=thread"), ("gcc", "-fsanitize=thread -static-libtsan"),
    ("gcc", "-fsanitize=address -static-libasan"), ("gcc", "-fsanitize=undefined"),
    ("clang", "-fsanitize=thread"), ("clang", "-fsanitize=memory"), ("clang", "-fsanitize=leak")])
def test_a_sanitized_program_and_its_children_run(compiler, flags):
    program = support.build("neighbours/sanitized.c", *flags.split(), compiler=compiler)
    result = support.run(*fixed_layout(), "env", f"LD_PRELOAD={support.SHIM}", program,
                         env=QUIET | {"HEAPTRACE_FOLLOW": 1, "SETTING": "found"})
    assert (result.stdout, result.stderr) == ("found\n", "")
    assert len(harness.recordings()) >= 2
