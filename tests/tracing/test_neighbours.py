"""Other libraries and runtimes that stand between a program and the C library."""
import pytest

from lib import support
from lib.harness import QUIET, finished, scripted

AS_CHILD = ["sh", "-c", '"$@"; exit $?', "-"]


def fixed_layout():
    """Old sanitizers need this on new kernels; containers may forbid it."""
    prefix = ["setarch", "-R"]
    return prefix if support.run(*prefix, "true", status=None).returncode == 0 else []


@pytest.mark.parametrize("wrapper", [[], AS_CHILD], ids=["traced", "child"])
@pytest.mark.parametrize("order", [1, -1])
def test_an_interposer_is_not_called_before_it_is_ready(order, wrapper):
    interposer = support.build("tracing/programs/lazy_interposer.c", "-shared", "-fPIC")
    preload = f"{support.SHIM} {interposer}".split()[::order]
    result = support.run(*wrapper, *scripted("mark=3"),
                         env={"LD_PRELOAD": " ".join(preload), "SETTING": "found"})
    assert set(result.stdout.splitlines()) == {"found"}
    assert finished().calls() == (0 if wrapper else 3)


@pytest.mark.parametrize("sanitizer", ["address", "leak", "thread"])
def test_a_sanitized_program_is_unharmed_and_the_gap_is_named(sanitizer):
    host = support.build("tracing/programs/plugin_reloading.c", f"-fsanitize={sanitizer}")
    # A library that is loaded already gets a block that only the loader knows of.
    command = [*fixed_layout(), host, "resident", "libm.so.6", "libc.so.6"]
    assert support.trace(*AS_CHILD, *command, env=QUIET).stderr == ""
    assert support.trace(*command, env=QUIET).stderr == ""
    assert ["-fsanitize" in warning for warning in support.report()["warnings"]] == [True]


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_built_in_sanitizer_is_unharmed(sanitizer):
    program = support.build("lib/programs/scripted_steps.c", f"-fsanitize={sanitizer}",
                            compiler="clang")
    support.trace(*fixed_layout(), program, "mark=3", "thread")
    assert support.report()["warnings"]
