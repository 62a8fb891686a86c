"""Programs that break heap tracers, where our malloc is not the one that they call."""
import pytest

from allocators.builds import SHARED, preloading, system_file
from lib import support
from lib.case_runner import DIRECTORY, build, judge


@pytest.mark.parametrize("name", ["after_main", "before_main", "dlclose_reuse", "realloc_race"])
@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc"])
def test_case(allocator, name):
    case = DIRECTORY / f"{name}.c"
    build(case)
    judge(case, **preloading(system_file(SHARED[allocator]), support.SHIM))
