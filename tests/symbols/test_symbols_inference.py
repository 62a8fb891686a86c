"""A real Rust program without debug information gains its source files, marked as inferred."""
import functools
import platform
import random
import shutil
from pathlib import Path

import pytest

from lib import harness, support
from naming import DRIVER, address_commands, ask, calls, module_command, read_locations

ARGUMENTS = 100_000, 300_000


@functools.cache
def built(*flags):
    program = harness.shared_directory() / f"shop{len(flags)}{''.join(flags)}"
    support.run("rustc", "-O", "-g", *flags, "shop/src/main.rs", "-o", program,
                cwd=Path(__file__).parent)
    return program


def stripped(how, *flags):
    support.run("strip", how, built(*flags), "-o", "shop")
    return Path("shop").resolve()


def top_sites(*options):
    return support.report(*options)["sites"]["peak_bytes"][:2]


if platform.machine() == "x86_64":
    @pytest.mark.parametrize("flags", [(), ("-Clto=fat",), ("-Crelocation-model=static",)])
    @pytest.mark.parametrize("how, name", [("--strip-all", "shop+0x"), ("--strip-debug", "main::")])
    def test_sites_have_their_files(how, name, flags):
        support.trace(stripped(how, *flags), *ARGUMENTS)
        sites = top_sites()
        assert [site["file"] for site in sites] == ["shop/src/stock.rs", "shop/src/main.rs"]
        assert all(site["inferred"] and site["name"].startswith(name) for site in sites)
        assert "shop/src/stock.rs" in support.run("heaptrack_print", "out.zst").stdout

    def test_debug_information_replaces_the_inference():
        support.trace(stripped("--strip-all"), *ARGUMENTS)
        site = top_sites(f"--debug-paths={built()}")[0]
        assert (site["name"], site["line"], site.get("inferred")) == ("main::stock::fill", 6, None)

    def test_a_damaged_program_crashes_nothing():
        program = stripped("--strip-all")
        original, addresses = program.read_bytes(), calls(program)[::10]
        template = module_command(program, path="{}")
        chance = random.Random(14)
        commands = []
        for number in range(60):
            damaged = bytearray(original)
            size = len(damaged)
            start, span = chance.choice([(0, 1000), (0, size), (size - 20000, 20000)])
            for _ in range(chance.choice([3, 100, 3000])):
                damaged[start + chance.randrange(span)] = chance.randrange(256)
            Path(f"copy{number}").write_bytes(damaged)
            commands += [template.format(f"copy{number}"), *address_commands(addresses)]
        records = support.run(DRIVER, input="".join(f"{line}\n" for line in commands)).stdout
        assert len(read_locations(records)) == 60 * len(addresses)
        assert "#inferred" in records and "#warning" not in records


def test_a_c_program_gets_no_files():
    program = shutil.copy(harness.program("symbols/inlined.c", "-s"), "program")
    locations = ask([module_command(program), *address_commands(calls(program))])
    assert not [frame for location in locations for frame in location.frames if frame.file]
