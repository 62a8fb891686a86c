"""A report says why stacks lack frames."""
import pytest

from lib import support
from lib.harness import program


def notes(*arguments):
    return [note for note in support.report(*arguments)["notes"] if "[" in note]


def test_deep_stacks_with_plain_libunwind():
    support.trace(program("unwinding/deep_recursion.c"), "twins", 2000,
                  env={"HEAPTRACE_UNWIND": "libunwind"})
    assert notes() == ["some stacks end in [stack cut], because they are over 1,024 frames deep"]


def test_pooled_stacks():
    support.trace(program("unwinding/many_stacks.c"), 40, 1, 5000,
                  env={"HEAPTRACE_MAX_STACKS": 2000})
    assert "HEAPTRACE_MAX_STACKS" in notes()[0]


def trace_blind_library(other_calls):
    library = program("unwinding/cut_stacks.c", "-DLIBRARY", "-shared", "-fPIC",
                      "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", name="libblind.so")
    support.trace(program("unwinding/cut_stacks.c", library), other_calls)


@pytest.mark.parametrize("files", [["out.zst"], ["out.zst", "out.zst"]])
def test_a_module_without_unwind_tables_is_named(files):
    trace_blind_library(0)
    [note] = notes(*files)
    assert "code in libblind.so has neither unwind tables" in note


def test_a_rare_cut_is_explained_only_where_it_can_be_seen():
    trace_blind_library(1000)
    assert "unwind" not in support.analyze().replace("unwinding/", "")
    assert "neither unwind tables" in support.analyze("--tree")


def test_the_gap_in_a_deep_stack():
    support.trace(program("unwinding/deep_recursion.c"), "twins", 2000)
    assert "middle of a stack" in notes()[0]
