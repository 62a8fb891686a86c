"""What reports make of the source files that were inferred for stripped Rust code."""
import gzip
from pathlib import Path

import pytest

from lib import support
from lib.recording_builder import RecordingBuilder, leaks, stacks

REGISTRY = "/home/ci/.cargo/registry/src/index-1949cf8c6b5b557f"
PARSER = "app+0x100@crates/app-parser/src/lexer.rs?"
MAIN = "app+0x200@src/main.rs?"
RAYON = f"app+0x300@{REGISTRY}/rayon-core-1.13.0/src/registry.rs?"
JOIN = f"app+0x340@{REGISTRY}/rayon-1.11.0/src/iter/plumbing/mod.rs?"
GROW = "app+0x400@/rustc/ac68faa20c/library/alloc/src/raw_vec/mod.rs?"
UNKNOWN = "app+0x500"
OTHER_UNKNOWN = "app+0x600"


def groups(by, *options):
    return {group["name"]: (group["leaked_bytes"], group.get("inferred", False))
            for group in support.report(f"--by={by}", *options)["groups"]}


def names(*options):
    return {" ".join(frame.split(" (")[0] for frame in stack.split(";")): size
            for stack, size in stacks(*options).items()}


@pytest.mark.parametrize("path, crate", [
    ("crates/app-parser/src/rules/mod.rs", "app_parser"),
    ("src/main.rs", "app"),
    ("crates/core/src/main.rs", "app"),
    ("crates/core/search.rs", "app"),
    (f"{REGISTRY}/clap_builder-4.6.6/src/parser/parser.rs", "clap_builder"),
    ("/usr/share/cargo/registry/rayon-1.6.1/src/lib.rs", "rayon"),
    ("/home/ci/.cargo/git/checkouts/lsp-types-5f0c1a9e/3512a9f/src/lib.rs", "lsp_types"),
    ("/home/ci/.cargo/git/checkouts/ruff-b18f69e2/3512a9f/crates/ruff_db/src/lib.rs", "ruff_db"),
    ("/rustc/ac68faa20c/library/std/src/io/mod.rs", "std"),
])
def test_the_crate_follows_from_the_path(path, crate):
    leaks({f"app+0x10@{path}?": 7})
    assert groups("crate") == {crate: (7, True)}
    assert groups("file") == {path: (7, True)}


def test_a_site_without_evidence_is_its_nearest_caller_with_some():
    leaks({f"{MAIN};{PARSER};{UNKNOWN};{GROW};{OTHER_UNKNOWN}": 100, f"{MAIN};{UNKNOWN}": 20,
           f"{UNKNOWN};{OTHER_UNKNOWN};{GROW}": 3})
    assert groups("site") == {"app+0x100": (100, True), "app+0x200": (20, True),
                              OTHER_UNKNOWN: (3, False)}
    assert groups("crate") == {"app_parser": (100, True), "app": (20, True),
                               "[no crate]": (3, False)}


def test_unknown_frames_of_another_module_stay_sites():
    leaks({f"{MAIN};/lib/libz.so.1!libz.so.1+0x30": 5})
    assert groups("site") == {"libz.so.1+0x30": (5, False)}
    assert "libz.so.1 have no symbols" in support.analyze()


def test_a_symbol_counts_for_more_than_an_inferred_file():
    leaks({"app::parse@/rustc/ac68faa20c/library/core/src/slice/mod.rs?": 1,
           f"app::lex@{REGISTRY}/memchr-2.7.4/src/memchr.rs?": 20})
    assert groups("crate") == {"app": (21, False)}
    assert groups("file") == {"[no file]": (1, False),
                              f"{REGISTRY}/memchr-2.7.4/src/memchr.rs": (20, True)}


def test_unknown_frames_collapse_only_inside_one_crate():
    leaks({f"{MAIN};{RAYON};{UNKNOWN};{GROW};{OTHER_UNKNOWN};{JOIN};{PARSER}": 100,
           f"{MAIN};{RAYON};{UNKNOWN};{PARSER}": 20,
           f"{MAIN};{RAYON};{UNKNOWN};{GROW}": 3})
    assert names("--collapse-crates=rayon,std") == {
        "app+0x200 [rayon] app+0x100": 100,
        f"app+0x200 [rayon] {UNKNOWN} app+0x100": 20,
        f"app+0x200 [rayon] {UNKNOWN}": 3}
    assert names("--collapse-crates=rayon,std", "--bottom-up") == {
        "app+0x100 [rayon] app+0x200": 100,
        f"app+0x100 {UNKNOWN} [rayon] app+0x200": 20,
        "app+0x200": 3}


@pytest.mark.parametrize("options", [
    "", "--tree", "--bottom-up", "--by=file", "--by=function", "--by=site", "--format=folded",
    "--format=folded --lines", "--format=massif", "--format=heaptrack", "--format=svg",
    "--format=pprof"])
def test_every_output_marks_the_file_and_one_note_explains(options):
    recording = RecordingBuilder()
    recording.allocate(f"{MAIN};{PARSER}", 1000)
    recording.tick(10)
    recording.save()
    result = support.run(support.ANALYZER, *options.split(), "-o", "report")
    content = Path("report").read_bytes()
    text = gzip.decompress(content) if "pprof" in options else content
    assert text.count(b"lexer.rs") == text.count(b"lexer.rs?") > 0
    assert (text.decode(errors="replace") + result.stderr).count("`?` marks") == 1


def test_nothing_is_marked_without_inference():
    leaks({"app::main@src/main.rs:3": 1})
    assert "?" not in support.analyze() and "inferred" not in support.analyze("--format=json")


def test_a_suppression_matches_an_inferred_file():
    leaks({f"{MAIN};{PARSER}": 100, MAIN: 3})
    Path("rules").write_text("leak:app-parser/src/lexer.rs$\n")
    assert support.report("--suppressions=rules")["totals"]["leaked_bytes"] == 3


def test_a_copy_keeps_the_mark():
    leaks({f"{MAIN};app::exact@src/lib.rs:3": 100, PARSER: 3})
    support.analyze("-o", "copy.zst")
    assert groups("file", "copy.zst") == {"src/lib.rs": (100, False),
                                          "crates/app-parser/src/lexer.rs": (3, True)}


def build_of(path, build_id, sizes):
    recording = RecordingBuilder(f"#module 1000 9000 0 {build_id} /bin/app")
    for stack, size in sizes.items():
        recording.allocate(stack, size)
    return recording.save(path)


def test_different_builds_are_compared_by_file():
    build_of("old.zst", "aa", {
        f"{MAIN};{PARSER}": 100, f"{MAIN};app+0x700@/a/regex-1.10.0/src/dfa.rs?": 5000})
    build_of("out.zst", "bb", {
        "app+0x280@src/main.rs?;app+0x180@crates/app-parser/src/lexer.rs?": 130,
        "app+0x280@src/main.rs?;app+0x780@/b/regex-1.11.1/src/dfa.rs?": 5000})
    report = support.report("--diff=old.zst", "--by=site")
    assert [(site["file"], site["leaked_bytes"]) for site in report["groups"]] == [
        ("app_parser/src/lexer.rs", 30)]
    assert "different builds" in " ".join(report["notes"])


def test_one_build_is_compared_by_offset():
    build_of("old.zst", "aa", {PARSER: 100})
    build_of("out.zst", "aa", {PARSER.replace("0x100", "0x180"): 100})
    assert groups("site", "--diff=old.zst") == {"app+0x180": (100, True), "app+0x100": (-100, True)}


def test_a_base_without_inference_gets_a_warning():
    build_of("old.zst", "aa", {"app+0x100": 100})
    build_of("out.zst", "aa", {PARSER: 100})
    [warning] = support.report("--diff=old.zst")["warnings"]
    assert "inferred files for app" in warning and not support.report("--diff=out.zst")["warnings"]
