"""Programs that bring their own glibc 2.34. Debian has none, so only .ci/portable runs this.

HT_OLD_GLIBC is the directory of its libraries.
"""
import os
from pathlib import Path

import pytest

from lib import attaching, harness, support

GLIBC = Path(os.environ["HT_OLD_GLIBC"]).resolve()
# With DT_RUNPATH, which serves only the program's own needs, a search finds the system's glibc.
OWN_GLIBC = (f"-Wl,--dynamic-linker={next(GLIBC.glob('ld-linux*'))}",
             f"-Wl,--enable-new-dtags,-rpath,{GLIBC}")
UNWINDERS = ["fast", "libunwind"]


@pytest.mark.parametrize("unwinder", [*UNWINDERS, "verify"])
def test_its_stacks_are_whole(unwinder):
    program = harness.program("portable/own_glibc.c", *OWN_GLIBC)
    assert support.trace(program, env={"HEAPTRACE_UNWIND": unwinder}).stdout == "2.34\n"
    recording = harness.finished()
    assert not recording.records["#warning"]
    (stack, calls), = recording.callers().items()
    assert calls == 10 and "main" in stack and stack[-1] == "_start"


@pytest.mark.parametrize("unwinder", UNWINDERS)
@pytest.mark.parametrize("allocator", [(), ("-DOWN_MALLOC",)])
def test_its_plugins_are_named(allocator, unwinder):
    """A malloc in the program hides the loader's calls, which otherwise announce each plugin."""
    plugins = [support.build("portable/own_glibc.c", "-shared", "-fPIC", f"-Dmarked_site={name}",
                             output=f"{name}.so") for name in ("first", "other")]
    program = harness.program("portable/own_glibc.c", *OWN_GLIBC, *allocator)
    support.trace(program, *plugins * 2, env={"HEAPTRACE_UNWIND": unwinder})
    harness.finished()
    stacks = support.folded()
    for name in ("first", "other"):
        assert sum(calls for stack, calls in stacks.items() if {name, "main"} <= set(stack)) == 20


@pytest.mark.parametrize("threads", [0, 2])
def test_attaching(threads):
    with attaching.attach_target(threads, flags=OWN_GLIBC) as process:
        assert str(GLIBC) in attaching.mappings(process)
        with attaching.attached(process):
            attaching.tell(process, "b")
        recording = harness.finished()
        assert recording.calls() == attaching.BURST
        assert all("main" in stack for stack in recording.callers())
