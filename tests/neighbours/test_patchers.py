"""Libraries that patch the functions which the shim patches too: both must keep working."""
import pytest

from lib import harness, support

MIB = 1 << 20
# One process, with no network.
ISOLATED_MPI = {"OMPI_MCA_ess_singleton_isolated": 1, "OMPI_MCA_btl": "self",
                "OMPI_MCA_oob": "^tcp", "OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any",
                "OMPI_MCA_pml_ucx_devices": "any", "UCX_TLS": "self"}


def mapped_by(function, cost):
    stacks = support.folded("--pages-as-heap", cost=cost)
    return sum(amount for stack, amount in stacks.items() if function in stack)


def warns_of_patch(*options):
    return any("another library patched" in text for text in support.report(*options)["warnings"])


@pytest.mark.parametrize("mode", ["bistro", "reloc"])
def test_ucx_hears_of_unmapped_memory(mode):
    program = harness.program("neighbours/ucx_hooks.c", "-lucm", "-lucs")
    support.trace(program, env={"UCX_MEM_MMAP_HOOK_MODE": mode})
    assert (mapped_by("map_site", "allocated"), mapped_by("map_site", "leaked")) == (8 * MIB, 0)
    assert warns_of_patch("--pages-as-heap") == (mode == "bistro")
    assert not warns_of_patch()


def test_mappings_under_open_mpi():
    support.trace(support.build("neighbours/openmpi_mappings.c", compiler="mpicc"),
                  env=ISOLATED_MPI)
    assert mapped_by("map_site", "allocations") == 11
    assert mapped_by("map_site", "leaked") == 8 * MIB
    assert warns_of_patch("--memory")


@pytest.mark.parametrize("how", ["dlsym syscall", "dlsym copy", "address syscall"])
def test_a_patcher_hears_every_call(how):
    command = [harness.program("neighbours/patcher.c"), *how.split()]
    support.run(*command)
    support.trace(*command)
    assert mapped_by("map_site", "allocated") == 8 * MIB
    assert mapped_by("malloc_site", "allocated") > 64 * MIB
    assert warns_of_patch("--pages-as-heap")
