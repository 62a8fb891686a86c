"""Asks the namer about the addresses of any file, and reads `s` and `i` records."""
import os
import re
from collections import namedtuple
from pathlib import Path

from lib.support import SOURCE, run

DRIVER = Path(os.environ.get("HT_BUILD_DIR", SOURCE / "build")) / "tests/symbols/name_addresses"
BIAS = 0x7f0000000000

Frame = namedtuple("Frame", "function file line")
Location = namedtuple("Location", "address module frames")


def read_locations(text):
    """The `i` records. Checks that each string is sized correctly, unique and defined in time."""
    strings, locations = [None], []
    for line in text.split("\n"):
        if line.startswith("s "):
            size, string = line[2:].split(" ", 1)
            assert int(size, 16) == len(string.encode())
            strings.append(string)
        elif line.startswith("i "):
            address, module, *fields = (int(field, 16) for field in line.split(" ")[1:])
            fields += [0, 0] if len(fields) == 1 else []
            frames = [Frame(strings[fields[at]], strings[fields[at + 1]], fields[at + 2])
                      for at in range(0, len(fields), 3)]
            locations.append(Location(address, strings[module], frames))
    assert len(set(strings)) == len(strings)
    return locations


def build_id(binary):
    match = re.search(r"Build ID: (\w+)", run("readelf", "-nW", binary).stdout)
    return match[1] if match else "-"


def module_command(binary, path=None, bias=BIAS, verb="module"):
    """Describes binary as a process would have loaded it, from path."""
    segments = re.findall(r"LOAD +\w+ (\w+) \w+ \w+ (\w+)", run("readelf", "-lW", binary).stdout)
    start, end = int(segments[0][0], 16), sum(int(field, 16) for field in segments[-1])
    return (f"{verb} {bias + start:x} {bias + end:x} {bias:x} {build_id(binary)} "
            f"{path or Path(binary).resolve()}")


def ask(commands, *options, **settings):
    script = "".join(f"{command}\n" for command in commands)
    return read_locations(run(DRIVER, *options, input=script, **settings).stdout)


def address_commands(addresses, bias=BIAS):
    return [f"address {bias + address:x}" for address in addresses]


def frames_at(module, addresses, *options, **settings):
    """The frames at each link-time address. module is a file, or a command that describes one."""
    command = module if isinstance(module, str) else module_command(module)
    return [location.frames
            for location in ask([command, *address_commands(addresses)], *options, **settings)]


def calls(binary, callee=""):
    """The last byte of each call instruction, as in a recording."""
    listing = run("objdump", "-d", "--no-show-raw-insn", "-j", ".text", binary).stdout
    pattern = rf"\t(?:call|bl)\s[^\n]*{callee}[^\n]*\n(?= +([0-9a-f]+):)"
    addresses = [int(following, 16) - 1 for following in re.findall(pattern, listing)]
    assert addresses
    return addresses


def symbol_address(binary, name):
    return int(re.search(rf"^(\w+) . {re.escape(name)}$", run("nm", binary).stdout, re.M)[1], 16)


def marked_line(source, marker):
    lines = (Path(__file__).parent / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if marker in line)
