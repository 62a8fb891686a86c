"""Libraries that are loaded and unloaded while the program runs."""
import sys

import pytest

from lib import support
from lib.harness import finished, program


def trace_plugins(way, tmp_path):
    plugins = []
    for name, frame in (("first", 4000), ("other", 200), ("third", 1000)):
        (tmp_path / name).mkdir()
        plugins.append(support.build("tracing/programs/plugin_reloading.c", "-shared", "-fPIC",
                                     f"-DSITE={name}_site", f"-DFRAME={frame}",
                                     output=f"{name}/plugin.so"))
    support.trace(program("tracing/programs/plugin_reloading.c"), way, *plugins * 5)
    return finished()


@pytest.mark.parametrize("way", ["relative", "memory", "replaced", "deepbind"])
def test_plugins_at_one_address_get_their_own_names(way, tmp_path):
    recording = trace_plugins(way, tmp_path)
    for name in ("first", "other", "third"):
        stacks = recording.callers(f"{name}_site")
        assert sum(stacks.values()) == 3 * 5
        assert all("main" in stack for stack in stacks)


def test_plugins_in_other_namespaces_are_not_missed_silently(tmp_path):
    trace_plugins("namespace", tmp_path)
    assert ["dlmopen" in warning for warning in support.report()["warnings"]] == [True]


def test_malloc_looked_up_in_the_c_library_itself():
    support.trace(sys.executable, "-c", "import ctypes; ctypes.CDLL('libc.so.6').malloc(12345678)")
    assert 12345678 in [size for size, _ in finished().infos]
