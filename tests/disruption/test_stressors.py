"""Programs that abuse processes, mappings and the loader get their work done."""
import pytest

from lib import support
from lib.harness import QUIET, finished, program


@pytest.mark.parametrize("follow", [0, 1])
@pytest.mark.parametrize("stressor, operations, options", [
    ("seccomp", 10, []), ("munmap", 500, []), ("mmap", 2, ["--mmap-bytes=4M"]), ("fork", 10, []),
    # stress-ng does not join its last thread, which crashes if it starts after the others have
    # ended, traced or not. A large batch gives it time.
    ("pthread", 1000, ["--pthread-max=500"]), ("dynlib", 10, [])])
def test_stress_ng(stressor, operations, options, follow):
    result = support.trace("stress-ng", f"--{stressor}=1", f"--{stressor}-ops={operations}",
                           *options, "--verify", env=QUIET | {"HEAPTRACE_FOLLOW": follow})
    said = result.stdout + result.stderr  # Newer versions use the first, and count the failures.
    assert " successful run" in said and "fail" not in said.replace("failed: 0\n", "")


def test_the_shims_memory_cannot_be_unmapped():
    support.trace(program("disruption/unmap_strangers.c"))
    assert finished().calls() == 1000


def test_the_shim_stays_out_of_the_programs_holes():
    support.trace(program("disruption/reused_hole.c"))
    assert finished().calls() == 2 * 202000
