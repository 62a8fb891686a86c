"""Each block of TBB's allocator counts once, at the program's own site."""
import json
import re

import pytest

from allocators.builds import KNOWN_FIGURES, built, preloading, system_file
from lib import support
from lib.attaching import attached, running, tell
from lib.harness import finished

CONTAINERS = "allocators/programs/tbb_containers.cpp"
PROXY = "libtbbmalloc_proxy.so.2"


def check_container():
    recording = finished(below="plugin_work")
    assert 8 << 20 <= recording.peak_bytes < 8.1 * (1 << 20) and recording.live_bytes < 20000
    assert "tbbmalloc in libtbbmalloc.so.2" in recording.records["#allocator"]
    assert not recording.records["#warning"]
    assert re.search(r"^ +8\.\d+ MB +\d+% +[\d,]+ blocks? +plugin_work", support.analyze(), re.M)


def test_a_container():
    support.trace(built(CONTAINERS, "-ltbb"))
    check_container()


def test_attaching_after_libtbb_has_looked_its_allocator_up():
    program = built("allocators/programs/work_on_request.c", support.TESTS / CONTAINERS,
                    "-DNO_MAIN", "-ltbb", "-lstdc++")
    with running(program) as process:
        tell(process, "x")
        with attached(process):
            tell(process, "x")
    check_container()


@pytest.mark.parametrize("proxy", [(), ("-Wl,--no-as-needed", "-ltbbmalloc_proxy")])
def test_its_own_functions_and_operator_new(proxy):
    books = support.trace(built("allocators/programs/allocator_entry_points.cpp", "-DTBBMALLOC",
                                *proxy, "-ltbbmalloc"), "throw").stdout
    recording = finished(below="work")
    assert [recording.allocations, recording.allocated_bytes, recording.peak_bytes,
            recording.live_bytes] == [int(figure) for figure in books.split()]
    assert not recording.records["#warning"]


@pytest.mark.parametrize("step", [1, -1], ids=["after", "before"])
def test_the_proxy(step):
    order = [support.SHIM, system_file(PROXY)][::step]
    known = json.loads(support.trace(built(KNOWN_FIGURES), env=preloading(*order)).stdout)
    recording = finished(below="work")
    assert (recording.allocations, recording.peak_bytes, recording.live_bytes) == \
        (known["allocations"], known["peak_bytes"], known["leaked_bytes"])
    assert recording.records["#allocator"] == ["tbbmalloc in libtbbmalloc.so.2"]
    assert not recording.records["#warning"]
