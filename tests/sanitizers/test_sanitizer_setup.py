"""In an --enable-sanitizers build, a fault leaves a report where `make check-sanitized` looks."""
import subprocess

import pytest

from lib import support

REPORTS = support.BIN / "sanitizer-reports"


@pytest.mark.parametrize("fault, words", [("heap-overflow", "heap-buffer-overflow"),
                                          ("signed-overflow", "signed integer overflow"),
                                          ("leak", "detected memory leaks")])
def test_a_fault_is_reported_without_environment_or_stderr(fault, words):
    process = subprocess.Popen([support.BIN / "tests/sanitizers/planted_faults", fault], env={},
                               stderr=subprocess.DEVNULL)
    assert process.wait(support.TIMEOUT) == 99
    report = REPORTS / f"report.planted_faults.{process.pid}"
    text = report.read_text()
    report.unlink()
    assert words in text and "planted_faults.c" in text


@pytest.mark.parametrize("name", ["heaptrace-writer", "heaptrace-analyze"])
def test_the_program_is_instrumented_and_reports_there_too(name):
    symbols = support.run("nm", support.BIN / name).stdout
    assert "__odr_asan.ht_" in symbols and " ht_sanitizer_defaults\n" in symbols


def test_the_preloaded_libraries_are_not_instrumented():
    for library in {support.SHIM, *support.SHIM.parent.glob("*.so")}:
        symbols = support.run("nm", library).stdout
        assert "__asan_report" not in symbols and "__ubsan_handle" not in symbols
