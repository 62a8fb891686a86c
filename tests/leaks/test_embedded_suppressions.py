"""__lsan_default_suppressions is found and read, and never harms the program."""
from pathlib import Path

import pytest

from lib import harness, support

SOURCE = "leaks/embedded_hook.cpp"
UNREAD = "own suppressions are not applied"


def traced(program, ending="return", *options):
    result = support.run(support.LAUNCHER, *options, program, ending,
                         status=-9 if ending == "signal" else 0)
    assert result.stdout == "ok\n" and not Path("handled").exists()
    return support.report()


def assert_suppressed(report):
    assert report["totals"]["suppressed_bytes"] == 5000 and not report["warnings"]
    assert report["threads"][1]["leaked_bytes"] == 0


@pytest.mark.parametrize("ending", ["return", "_exit", "signal", "exec"])
@pytest.mark.parametrize("form", ["LITERAL", "ARRAY", "POINTER"])
def test_a_function_that_only_returns_an_address_is_read_for_any_ending(form, ending):
    assert_suppressed(traced(harness.program(SOURCE, f"-D{form}"), ending))


@pytest.mark.parametrize("flags", ["-O0 -fcf-protection", "-fno-pie -no-pie", "-rdynamic -s"])
def test_however_it_is_compiled(flags):
    traced(harness.program(SOURCE, "-DLITERAL", *flags.split()), "signal")
    assert harness.finished().records["S"] == ["leak:known_leak"]


def test_a_hidden_function_in_a_library():
    library = harness.program(SOURCE, "-DLITERAL", "-DLIBRARY", "-shared", "-fPIC",
                              "-fvisibility=hidden")
    assert_suppressed(traced(harness.program(SOURCE, "-Wl,--no-as-needed", library)))


def test_computed_text_is_fetched_between_constructors_and_destructors():
    assert_suppressed(traced(harness.program(SOURCE, "-DCONSTRUCTED", "-O0", "-rdynamic")))
    assert "suppressed leaks: 5.00K" in support.run("heaptrack_print",
                                                    "out.zst").stdout


@pytest.mark.parametrize("form, ending", [
    ("CRASHING", "return"), ("CRASHING", "_exit"), ("CRASHING", "signal"), ("BLOCKING", "return")])
def test_text_that_cannot_be_had_gives_a_warning(form, ending):
    report = traced(harness.program(SOURCE, f"-D{form}"), ending)
    assert [UNREAD in warning for warning in report["warnings"]] == [True]
    assert report["totals"]["suppressed_bytes"] == 0
