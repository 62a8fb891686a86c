"""With --enable-sanitizers=thread, a race leaves a report where `make check-sanitized` looks."""
import subprocess

from lib import support


def test_a_race_is_reported_without_environment_or_stderr():
    process = subprocess.Popen([support.BIN / "tests/sanitizers/planted_faults", "race"], env={},
                               stderr=subprocess.DEVNULL)
    assert process.wait(support.TIMEOUT) == 99
    report = support.BIN / f"sanitizer-reports/report.planted_faults.{process.pid}"
    text = report.read_text()
    report.unlink()
    assert "data race" in text and "planted_faults.c" in text


def test_the_writer_is_instrumented_and_reports_there_too():
    symbols = support.run("nm", support.BIN / "heaptrace-writer").stdout
    assert "__tsan_func_entry" in symbols and " ht_sanitizer_defaults\n" in symbols
