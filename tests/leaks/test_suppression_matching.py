"""Suppressions match what the real LeakSanitizer matches, both GCC's and Clang's."""
import functools
import re
from pathlib import Path

import pytest

from lib import harness, support
from lib.recording_builder import RecordingBuilder, leaks, stacks

# A path with `..` in it, as an out-of-tree build gives its compiler.
SPELLED = "leaks/../leaks/named_leaks.cpp"
FLAGS = ("-O1", "-fno-omit-frame-pointer", "-fno-builtin")
EVERYTHING = 2047
LSAN_OPTIONS = "use_stacks=0:use_registers=0:exitcode=0:print_suppressions=0"


@functools.cache
def recording(compiler):
    program = harness.program(SPELLED, *FLAGS, compiler=compiler)
    path = program.with_suffix(".zst")
    support.run(support.LAUNCHER, "-o", path, program)
    return path


def ours(compiler, rule):
    Path("rules").write_text(f"leak:{rule}\n")
    report = support.report(recording(compiler), "--suppressions=rules")
    assert not report["warnings"]
    return EVERYTHING - report["totals"]["leaked_bytes"]


def theirs(compiler, rule):
    Path("rules").write_text(f"leak:{rule}\n")
    program = harness.program(SPELLED, *FLAGS, "-fsanitize=leak", compiler=compiler)
    # Without this, the unwinder of LeakSanitizer loses the callers of libc's functions.
    options = f"{LSAN_OPTIONS}:fast_unwind_on_malloc=0:suppressions=rules"
    result = support.run(program, env={"LSAN_OPTIONS": options})
    return EVERYTHING - sum(map(int, re.findall(r"Direct leak of (\d+) byte", result.stderr)))


BOTH = {
    "plain_site": 1,
    "^plain_site$": 1,
    "^lain_site": 0,
    "ze*o*d_s*e": 2,
    "resized*$": 4,
    "resized_site$ignored": 4,
    "eve$": 0,  # Only the first `eve` is tried.
    "and_eve$": 512,
    "inlined_part": 8,
    "host_of_part()": 8,
    "strdup": 16,
    "app::Cache::fill(int, char const*) const": 32,
    "calloc": 2,
    "realloc": 4,
    "malloc$": 1 + 8 + 16 + 256 + 512 + 1024,
    "operator new": 32 + 64 + 128,
    "operator new[]": 64,
    "operator new(unsigned long)": 32,
    "nothrow_t": 128,
    "libstdc++": 0,
    "../leaks/named_leaks.cpp": EVERYTHING,
}
CASES = [(compiler, rule, expected) for compiler in ("g++", "clang++")
         for rule, expected in BOTH.items()] + [
    ("g++", "__GI___strdup", 16),
    ("g++", "__interceptor_calloc", 2),
    ("g++", "^hidden_helper$", 256),
    ("clang++", "hidden_helper(int)", 256),
]


@pytest.mark.parametrize("compiler, rule, expected", CASES)
def test_a_rule_matches_what_leaksanitizer_matches(compiler, rule, expected):
    assert (ours(compiler, rule), theirs(compiler, rule)) == (expected, expected)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_nested_templates_match_in_either_spelling(compiler):
    """Which of the two LeakSanitizer takes depends on its demangler's version."""
    rules = [f"app::keep<std::vector<std::vector<int, std::allocator<int{end}"
             for end in ("> >", ">>")]
    assert [ours(compiler, rule) for rule in rules] == [64, 64]
    assert sorted(theirs(compiler, rule) for rule in rules) == [0, 64]


def test_aliases_are_found_when_a_raw_recording_is_named():
    support.run(support.LAUNCHER, "--raw", "-o", "out.zst", recording("g++").with_suffix(""))
    Path("rules").write_text("leak:__strdup\nleak:calloc\n")
    assert support.report("--suppressions=rules")["totals"]["suppressed_bytes"] == 18


@pytest.mark.parametrize("rule, name", [
    ("app::load::h0123456789abcdef", "_ZN3app4load17h0123456789abcdefE"),
    ("app..Store", "<app::Store as core::clone::Clone>::clone"),
    ("f<a<b<int>>>()", "void f<a<b<int> > >()"),
    ("run()::'lambda0'(int)::operator()", "run()::{lambda(int)#2}::operator()(int) const"),
])
def test_a_name_as_llvm_spells_it(rule, name):
    leaks({name: 1, "app::load_all": 2})
    Path("rules").write_text(f"leak:{rule}\n")
    assert stacks("--suppressions=rules") == {"app::load_all": 2}


def test_an_unknown_allocation_function_is_not_guessed():
    recording = RecordingBuilder()
    recording.allocate("main;site", 5)
    recording.save()
    Path("rules").write_text("leak:calloc\n")
    report = support.report("--suppressions=rules")
    assert report["totals"]["leaked_bytes"] == 5
    assert "`leak:calloc` was not applied to 5 B" in report["warnings"][0]
    Path("rules").write_text("leak:alloc\n")
    assert support.report("--suppressions=rules")["totals"]["suppressed_bytes"] == 5


def test_generated_code_is_in_the_unknown_module():
    assert ours("g++", "<unknown module>") == 1024  # Debian 12's LeakSanitizer is too old for it.
    assert "debug" not in " ".join(support.report(recording("g++"))["notes"])
