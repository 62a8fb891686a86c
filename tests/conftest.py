"""Gives each test a directory of its own, and makes pytest speak TAP for Automake."""
import pytest

pytest.register_assert_rewrite("lib")


def pytest_addoption(parser):
    parser.addoption("--tap", action="store_true", help="print the results as TAP")


def pytest_configure(config):
    config.addinivalue_line("markers", "without_sanitizers(reason): an --enable-sanitizers build "
                            "leaves this test out")


@pytest.fixture(autouse=True)
def own_directory(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("--tap"):
        return
    forms = {"passed": "ok {} - {}", "failed": "not ok {} - {}", "error": "not ok {} - {}",
             "skipped": "ok {} - {} # SKIP"}
    results = [(form, report.nodeid.replace("#", "_")) for outcome, form in forms.items()
               for report in terminalreporter.stats.get(outcome, [])]
    terminalreporter.write_line(f"1..{len(results)}")
    for number, (form, name) in enumerate(results, 1):
        terminalreporter.write_line(form.format(number, name))
