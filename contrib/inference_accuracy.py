#!/usr/bin/env python3
"""Measures the source files that heaptrace infers for stripped Rust against debug information.

Each program must have been built with debug information. A stripped copy is named by heaptrace, at
every call instruction, and the original by LLVM's tools. docs/stripped-rust.md explains the table.
"""
import argparse
import bisect
import dataclasses
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

STD_PATH = re.compile(r"(^|/)(library/\w+/src/|rust/deps/|hashbrown-\d)")


@dataclasses.dataclass(frozen=True)
class Call:
    address: int
    function: int
    stack: list[str]  # The files of the inlined calls at this address, innermost first.
    function_files: set[str]  # All that contribute code to the function.
    inferred: str = ""


def output_of(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True, text=True,
                          errors="replace").stdout


def function_bounds(program: Path) -> list[tuple[int, int]]:
    frames = output_of("readelf", "--debug-dump=frames,no-follow-links", program)
    return sorted((int(start, 16), int(end, 16))
                  for start, end in re.findall(r" FDE .* pc=(\w+)\.\.(\w+)", frames))


def call_addresses(program: Path) -> list[int]:
    """The last byte of each call, as in a recording. A call that never returns is left out."""
    listing = output_of("objdump", "-d", "-j", ".text", "--no-show-raw-insn", program)
    slots = dict(re.findall(r"^0*(\w+) R_X86_64_RELATIVE +\*ABS\*\+0x0*(\w+)",
                            output_of("objdump", "-p", "-R", program), re.M)
                 if "DYNAMIC" in output_of("objdump", "-f", program) else [])
    names = dict(re.findall(r"^0*(\w+) <(.*)>:$", listing, re.M))
    addresses = []
    for operand, following in re.findall(r"\t(?:addr32 )?call +(.*)\n(?= +(\w+):)", listing):
        slot = re.search(r"# (\w+)", operand)
        callee = names.get(slots.get(slot[1], ""), "") if slot else operand
        if not re.search(r"panick|_fail|handle_\w*error|capacity_overflow|_Unwind_Resume", callee):
            addresses.append(int(following, 16) - 1)
    return addresses


def inlined_files(program: Path, addresses: Iterable[int]) -> list[list[str]]:
    answers = output_of("llvm-symbolizer", "--inlines", "--functions=none", "--obj", program,
                        stdin="".join(f"{address:#x}\n" for address in addresses))
    return [[line.rsplit(":", 2)[0] for line in answer.split("\n") if not line.startswith("??")]
            for answer in answers.split("\n\n")[:-1]]


def read_calls(program: Path) -> list[Call]:
    """The calls in functions that have debug information, and that were written in Rust."""
    bounds = function_bounds(program)

    def function_at(address: int) -> int:
        start, end = bounds[bisect.bisect(bounds, (address + 1, 0)) - 1]
        return start if start <= address < end else 0

    table = output_of("llvm-dwarfdump", "--debug-line", program)
    rows = {int(row, 16) for row in re.findall(r"^0x(\w{16}) ", table, re.M)}
    calls = call_addresses(program)
    addresses = sorted(filter(function_at, rows.union(calls)))
    stacks = dict(zip(addresses, inlined_files(program, addresses), strict=True))
    files: dict[int, set[str]] = {}
    for address, stack in stacks.items():
        files.setdefault(function_at(address), set()).update(stack)
    return [Call(address, function_at(address), stacks[address], files[function_at(address)])
            for address in calls if stacks.get(address) and stacks[address][-1].endswith(".rs")]


def infer(namer: Path, program: Path, calls: list[Call], keep_symbols: bool) -> list[Call]:
    with tempfile.TemporaryDirectory() as directory:
        stripped = Path(directory) / program.name
        output_of("strip", "--strip-debug" if keep_symbols else "--strip-all", "-R", ".comment",
                  "-o", stripped, program)
        records = output_of(namer, stdin=f"open-module 0 {1 << 40:x} 0 - {stripped}\n" +
                            "".join(f"address {call.address:x}\n" for call in calls))
    strings = ["", *re.findall(r"^s \w+ (.*)", records, re.M)]
    frames = [line.split() for line in re.findall(r"^i \w+ \w+(.*)", records, re.M)]
    return [dataclasses.replace(call, inferred=strings[int(frame[1], 16)] if frame[1:] else "")
            for call, frame in zip(calls, frames, strict=True)]


def is_among(inferred: str, files: Iterable[str]) -> bool:
    """DWARF joins a relative path to the directory of the build, which a location does not."""
    name = os.path.normpath(inferred)
    return any(f"/{os.path.normpath(file)}".endswith(f"/{name}") for file in files)


def is_std(path: str) -> bool:
    return bool(STD_PATH.search(path))


def share(calls: list[Call], holds: Callable[[Call], bool]) -> str:
    return f"{100 * sum(map(holds, calls)) / len(calls):.1f}%" if calls else "-"


def figures(calls: list[Call]) -> dict[str, str]:
    inferred = [call for call in calls if call.inferred]
    outside_std = [call for call in inferred if not is_std(call.inferred)]
    pairs = list({(call.function, call.inferred): call for call in inferred}.values())
    functions = list({call.function: call for call in calls + inferred}.values())
    return {
        "Functions": f"{len(functions):,}",
        "Functions with a file": share(functions, lambda call: bool(call.inferred)),
        "Calls with a file": share(calls, lambda call: bool(call.inferred)),
        "File contributes": share(pairs, lambda call: is_among(call.inferred, call.function_files)),
        "File is at the call": share(outside_std, lambda call: is_among(call.inferred, call.stack)),
        "std is right": share([call for call in inferred if is_std(call.inferred)],
                              lambda call: is_std(call.stack[-1])),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", type=Path, metavar="PROGRAM")
    parser.add_argument("--namer", type=Path, default="build/tests/symbols/name_addresses",
                        help="`make check TESTS=` builds it (default: %(default)s)")
    parser.add_argument("--keep-symbols", action="store_true", help="strip only debug information")
    options = parser.parse_args()
    for position, program in enumerate(options.programs):
        row = figures(infer(options.namer, program, read_calls(program), options.keep_symbols))
        if not position:
            print("| Program |", " | ".join(row), "|\n|---|" + "--:|" * len(row))
        print(f"| {program.name} |", " | ".join(row.values()), "|", flush=True)


if __name__ == "__main__":
    main()
