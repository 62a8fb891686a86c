"""A plugin finds as much room for static thread-local storage as it does untraced."""
import platform
from pathlib import Path

import pytest

from lib import support
from lib.harness import finished, program

# There the loader gives libunwind's own variables a place in the reserve, as it does any library's.
ALLOWANCE = 32 if platform.machine() == "aarch64" else 0


@pytest.mark.parametrize("own_bytes", [0, 8, 40, 1000])
def test_the_largest_plugin_still_loads(own_bytes):
    sizes = {program("unwinding/static_tls.c", "-shared", "-fPIC", f"-DAREA_BYTES={size}"): size
             for size in [100_000, *range(1728, 1655 - ALLOWANCE, -8), 8]}
    command = (program("unwinding/static_tls.c", f"-DOWN_BYTES={own_bytes}"), *sizes)
    untraced = sizes[Path(support.run(*command).stdout.strip())]
    assert 8 < untraced < 100_000
    for unwinder in ["", "libunwind"]:
        settings = {"HEAPTRACE_UNWIND": unwinder} if unwinder else {}
        traced = sizes[Path(support.trace(*command, env=settings).stdout.strip())]
        assert untraced - ALLOWANCE <= traced <= untraced
        assert finished().calls() == 2
