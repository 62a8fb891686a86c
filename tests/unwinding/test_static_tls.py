"""A plugin finds as much room for static thread-local storage as it does untraced."""
import pytest

from lib import support
from lib.harness import finished, program


@pytest.mark.parametrize("own_bytes", [0, 8, 40, 1000])
def test_the_largest_plugin_still_loads(own_bytes):
    plugins = [program("unwinding/static_tls.c", "-shared", "-fPIC", f"-DAREA_BYTES={size}")
               for size in [100_000, *range(1728, 1655, -8), 8]]
    command = (program("unwinding/static_tls.c", f"-DOWN_BYTES={own_bytes}"), *plugins)
    untraced = support.run(*command).stdout
    assert untraced.strip() not in (str(plugins[0]), str(plugins[-1]))
    for unwinder in ["", "libunwind"]:
        settings = {"HEAPTRACE_UNWIND": unwinder} if unwinder else {}
        assert support.trace(*command, env=settings).stdout == untraced
        assert finished().calls() == 2
