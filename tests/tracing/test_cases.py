"""Small programs that break heap tracers. Each one's first lines say how to build and judge it."""
import pytest

from lib.case_runner import DIRECTORY, build, judge
from lib.harness import FULL, finished, recordings

CASES = sorted(DIRECTORY.iterdir())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_case(case, tmp_path):
    build(case)
    for _ in range(20 if FULL else 1):
        for settings in ({}, {"HEAPTRACE_FOLLOW": 1}):
            judge(case, **settings)
            assert settings or recordings() == ["out.zst"]
            for name in recordings():
                finished(name)
                (tmp_path / name).unlink()


def test_exit_by_bare_system_call():
    case = DIRECTORY / "raw_exit.c"
    build(case)
    assert judge(case, "bare").ending == "killed"
