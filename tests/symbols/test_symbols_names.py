"""Function, file, line and inlined frames, from each compiler and each form of DWARF."""
import json
import os
import shutil
from pathlib import Path

import pytest
from lib.support import TESTS, build, run
from naming import (BIAS, Frame, address_commands, ask, calls, frames_at, marked_line,
                    module_command, symbol_address)

INLINED = [Frame(name, str(TESTS / "symbols/inlined.c"), marked_line("inlined.c", f"in {name}"))
           for name in ("innermost", "middle", "outer")]


def functions(frames):
    return [frame.function for frame in frames]


def assert_agrees_with_llvm(binary):
    addresses = calls(binary)
    answers = run("llvm-symbolizer", "--output-style=JSON", "--obj", binary,
                  input="".join(f"{address:#x}\n" for address in addresses)).stdout.splitlines()
    compared = 0
    for frames, answer in zip(frames_at(binary, addresses), answers, strict=True):
        expected = [(os.path.normpath(frame["FileName"]), frame["Line"])
                    for frame in json.loads(answer)["Symbol"]]
        if expected[0][1]:
            assert [(frame.file, frame.line) for frame in frames] == expected
            compared += 1
    assert compared > 10


def build_rust(*flags):
    """Before 1.71, line tables had another name and split DWARF was an unstable feature."""
    if int(run("rustc", "--version").stdout.split(".")[1]) < 71:
        flags = ["-Zunstable-options", *(flag.replace("line-tables-only", "1") for flag in flags)]
    run("rustc", "-O", *flags, TESTS / "symbols/closures.rs", "-o", "closures",
        env={"RUSTC_BOOTSTRAP": 1})
    return Path("closures")


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""), ("gcc", "-O0"), ("gcc", "-g1"), ("gcc", "-gdwarf-3"), ("gcc", "-gdwarf-4"),
    ("gcc", "-gdwarf64"), ("gcc", "-flto"), ("gcc", "-no-pie"), ("gcc", "-gz=zlib"),
    ("gcc", "-gz=zlib-gnu"), ("gcc", "-Wl,--compress-debug-sections=zstd"),
    ("gcc", "-gsplit-dwarf"), ("gcc", "-gsplit-dwarf -gdwarf-4"),
    ("clang", ""), ("clang", "-gdwarf-4"), ("clang", "-gline-tables-only"),
    ("clang", "-ffunction-sections -Wl,--gc-sections"),
    ("clang", "-gsplit-dwarf"), ("clang", "-gsplit-dwarf -gdwarf-4"),
])
def test_inlined_frames(compiler, flags):
    program = build("symbols/inlined.c", *flags.split(), compiler=compiler)
    assert frames_at(program, calls(program, "malloc")) == [INLINED]


def test_unit_from_clang_among_units_from_gcc():
    Path("other.c").write_text("int other(void) { return 1; }\n")
    run("clang", "-O2", "-g", "-c", TESTS / "symbols/inlined.c")
    program = build(Path("other.c").resolve(), "inlined.o")
    assert frames_at(program, calls(program, "malloc")) == [INLINED]


def test_discarded_code_does_not_lend_its_lines():
    """The linker moves its DWARF to address 0, from where it reaches over the real code."""
    body = "".join(f"\tsink = {number};\n" for number in range(3000))
    Path("dead.c").write_text(f"volatile int sink;\nvoid dead(void)\n{{\n{body}}}\n"
                              f'#include "{TESTS}/symbols/inlined.c"\n')
    program = build(Path("dead.c").resolve(), "-ffunction-sections", "-Wl,--gc-sections")
    assert frames_at(program, calls(program, "malloc")) == [INLINED]
    assert frames_at(program, [symbol_address(program, "_start")]) == [[Frame("_start", None, 0)]]


def test_relative_source_paths_are_completed():
    Path("src").mkdir()
    Path("out").mkdir()
    shutil.copy(TESTS / "symbols/inlined.c", "src")
    run("gcc", "-O2", "-g", "../src/./inlined.c", "-o", "program", cwd="out")
    program = Path("out/program")
    [frames] = frames_at(program, calls(program, "malloc"))
    assert {frame.file for frame in frames} == {str(Path("src/inlined.c").resolve())}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_names_are_qualified_and_lines_agree_with_llvm(compiler):
    program = build("symbols/scoped.cpp", compiler=compiler)
    [(fill, browse)] = map(functions, frames_at(program, calls(program, "malloc")))
    assert fill.startswith("shop::(anonymous namespace)::Basket::fill")
    assert browse == "shop::browse(unsigned long)"
    [(receipt, pay)] = map(functions, frames_at(program, calls(program, "calloc")))
    assert receipt.startswith("shop::pay(unsigned long)::") and "::operator()" in receipt
    assert pay == "shop::pay(unsigned long)"
    assert_agrees_with_llvm(program)


@pytest.mark.parametrize("compiler, version, packer", [
    ("g++", 4, "dwp"), ("clang++", 4, "llvm-dwp"), ("clang++", 5, "llvm-dwp"),
    ("g++", 5, None), ("clang++", 5, None)])
def test_split_dwarf_gives_the_same_frames(compiler, version, packer):
    Path("first.cpp").write_text("#include <string>\nstd::string first(int n) "
                                 "{ return std::string(n, 'x') + std::to_string(n); }\n")

    def link(*flags):
        run(compiler, "-O2", f"-gdwarf-{version}", *flags, "-c", "first.cpp",
            TESTS / "symbols/scoped.cpp")
        run(compiler, "first.o", "scoped.o", "-o", "program")
        return Path("program")

    whole = link()
    expected = frames_at(whole, calls(whole))
    split = link("-gsplit-dwarf")
    Path("moved").mkdir()
    if packer:
        run(packer, "first.dwo", "scoped.dwo", "-o", "moved/program.dwp")
    for part in ("first.dwo", "scoped.dwo"):
        os.remove(part) if packer else shutil.move(part, "moved")
    assert frames_at(split, calls(split)) != expected
    assert frames_at(split, calls(split), "-d", "moved") == expected


def test_stale_dwo_is_not_used():
    run("gcc", "-O2", "-g", "-gsplit-dwarf", "-c", TESTS / "symbols/inlined.c")
    run("gcc", "inlined.o", "-o", "program")
    run("gcc", "-O2", "-g", "-gsplit-dwarf", "-c", TESTS / "symbols/inlined.c", "-Dmiddle=other")
    program = Path("program")
    assert frames_at(program, calls(program, "malloc")) == [[INLINED[0]._replace(function="outer")]]


@pytest.mark.parametrize("flags", [
    "-g", "-g -Csymbol-mangling-version=v0", "-Cdebuginfo=line-tables-only",
    "-g -Csplit-debuginfo=unpacked", "-g -Csplit-debuginfo=packed"])
def test_rust(flags):
    program = build_rust(*flags.split())
    frames = {frame for frames in frames_at(program, calls(program)) for frame in frames}
    names = set(functions(frames))
    assert {"closures::main", "closures::label"} <= names
    assert any(name.endswith(" as closures::Stock>::restock") for name in names)
    assert any(frame.function.startswith("closures::label::{")
               and frame[1:] == (str(TESTS / "symbols/closures.rs"),
                                 marked_line("closures.rs", "in closure")) for frame in frames)
    assert not [name for name in names if name.startswith(("_ZN", "_RN", "_RI"))
                or any(debris in name for debris in ("$LT$", ".llvm.", "]::h"))]
    if "split" not in flags:
        assert_agrees_with_llvm(program)


@pytest.fixture
def library():
    Path("versions").write_text("V1 { global: *_name; versioned; local: *; };\n")
    return build("symbols/aliases.c", "-g0", "-shared", "-fPIC", "-fno-toplevel-reorder",
                 "-Wl,--version-script=versions", output="libaliases.so")


def test_symbols_give_the_public_name_without_a_version(library):
    addresses = calls(library, "malloc") + calls(library, "realloc") + calls(library, "calloc")
    assert [functions(frames) for frames in frames_at(library, addresses)] == [
        ["plain_name"], ["versioned"], ["unexported"], ["unexported"]]


def test_stripped_function_is_named_by_its_start_and_not_by_a_neighbour(library):
    start = symbol_address(library, "unexported")
    run("strip", library)
    assert frames_at(library, calls(library, "calloc")) == 2 * [
        [Frame(f"libaliases.so+{start:#x}", None, 0)]]
    assert frames_at(library, calls(library, "malloc")) == [[Frame("plain_name", None, 0)]]


def test_symbols_without_a_size_name_start_up_code():
    program = build("symbols/inlined.c")
    assert frames_at(program, calls(program, "__cxa_finalize")) == [
        [Frame("__do_global_dtors_aux", None, 0)]]


def test_offsets_only_reads_no_names():
    program = build("symbols/inlined.c", "-fno-ipa-cp", "-fno-ipa-sra")
    assert frames_at(program, calls(program, "malloc"), "-o") == [
        [Frame(f"inlined+{symbol_address(program, 'outer'):#x}", None, 0)]]


def test_libc_is_named_from_the_system_debug_files():
    libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip())
    start = next(int(line.split()[0], 16) for line in run("nm", "-D", libc).stdout.splitlines()
                 if " strdup@" in line)
    [[frame]] = frames_at(libc, [start + 1])
    assert frame.function == "strdup" and frame.file.endswith("/strdup.c") and frame.line


def test_modules_come_and_go(library):
    program = build("symbols/inlined.c")
    in_program = address_commands(calls(program, "malloc"))
    in_library = address_commands(calls(library, "malloc"))
    locations = ask([module_command(program), *in_program, module_command(library), *in_library,
                     module_command(program, verb="open-module"), *in_program,
                     f"unload {BIAS:x}", *in_program, "address 0"])
    assert [(location.module, functions(location.frames)) for location in locations] == [
        (str(program), functions(INLINED)), (str(library), ["plain_name"]),
        (str(program), functions(INLINED)), (None, []), (None, ["[stack cut]"])]


def test_strings_are_valid_utf8():
    source = Path(os.fsdecode(b"caf\xe9\t\xc3\xa9.c")).resolve()
    shutil.copy(TESTS / "symbols/inlined.c", source)
    program = build(source, output="program")
    [frames] = frames_at(program, calls(program, "malloc"))
    assert frames[0].file.endswith("/caf\\xe9\\x09é.c")
