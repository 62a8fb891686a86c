"""A build that meets another release of libunwind says so, and still gives whole stacks."""
import platform
import re
from pathlib import Path

import pytest

from lib import support
from lib.harness import finished, program

SONAME = f"libunwind-{platform.machine()}.so.8"
UNWINDER = next(support.SHIM.parent.glob("**/heaptrace-unwinder.so"))


@pytest.mark.parametrize("shift", [0, 8])
def test_a_struct_that_has_changed(shift, tmp_path):
    real = Path(re.search(rf"{SONAME} => (\S+)", support.run("ldd", UNWINDER).stdout)[1])
    renamed = SONAME.replace("unwind", "UNWIND")
    (tmp_path / renamed).write_bytes(real.read_bytes().replace(SONAME.encode(), renamed.encode()))
    support.build("unwinding/other_libunwind.c", "-shared", "-fPIC", f"-DSHIFT={shift}",
                  "-Wl,--no-as-needed", renamed, output=SONAME)
    result = support.trace(program("tracing/programs/unusual_stacks.c"), "twins",
                           env={"LD_LIBRARY_PATH": tmp_path})
    assert ("libunwind does not fit" in result.stderr) == bool(shift)
    stacks = finished().callers()
    assert stacks and all("main" in stack for stack in stacks)
