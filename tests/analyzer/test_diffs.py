"""A diff matches code across moved lines, other names and other directories."""
import re
from pathlib import Path

import pytest

from lib import support
from lib.recording_builder import RecordingBuilder, leaks

SOURCE = (support.TESTS / "analyzer/programs/habits.cpp").read_text()


def changes(base="old", later="new"):
    return [(site["name"], site["line"], site["leaked_bytes"])
            for site in support.report("--diff", base, later)["sites"]["leaked_bytes"]]


def record(directory, name, source, *flags):
    path = Path(directory, f"{name}.cpp").resolve()
    path.parent.mkdir(parents=True)
    path.write_text(source)
    support.trace(support.build(path, *flags, output=path.with_suffix("")),
                  env={"HEAPTRACE_OUTPUT": name})


@pytest.mark.parametrize("flags", [[], ["-s"]])
def test_a_rebuild_elsewhere_differs_by_nothing_and_a_real_change_is_first(flags):
    moved = re.sub(r"(?m)^(\t+for |extern)", r"// One.\n// Two.\n\n\1", SOURCE)
    record("first", "old", SOURCE, *flags)
    record("second/checkout", "new", moved, *flags)
    record("third", "changed", moved.replace("malloc(32)", "malloc(35)"), *flags)
    report = support.report("--diff=old", "--threshold=0", "new")
    assert not any(report["sites"].values()) and len(report["tree"]) == 1
    assert "No site has changed." in support.analyze("--diff=old", "new")
    (name, line, amount), = changes(later="changed")
    assert amount == 60000
    assert flags or (name == "keep_blocks" and "malloc(32)" in moved.splitlines()[line - 1])


@pytest.mark.parametrize("old, new", [
    ("app::run::{closure#0}", "app::run::{closure#2}"),
    ("app::run::h0123456789abcdef", "app::run::hfedcba9876543210"),
    ("app[1a2b3c4d5e6f]::{impl#1}::run", "app[9f8e7d6c5b4a]::{impl#3}::run"),
    ("app::call::<app::run::{closure#0}>", "app::call::<app::run::{closure#1}>"),
    ("run()::{lambda(int)#1}::operator()(int)", "run()::{lambda(int)#2}::operator()(int)"),
    ("run.constprop.0", "run.llvm.8812"),
])
def test_hashes_and_numbers_in_names_are_ignored(old, new):
    leaks({f"/a/one!{old}": 100}, "old")
    leaks({f"/b/two!{new}": 103}, "new")
    assert [amount for _, _, amount in changes()] == [3]


def test_a_renamed_rust_program_matches():
    leaks({"/a/one!one::main@a/src/main.rs:3;/a/one!one::f@a/src/main.rs:9": 10}, "old")
    leaks({"/b/two!two::main@b/src/main.rs:5;/b/two!two::f@b/src/main.rs:14": 12}, "new")
    assert changes() == [("two::f", 14, 2)]


def test_added_removed_and_swapped_lines_are_told_apart():
    leaks({"f@a.c:10": 100, "f@a.c:11": 200, "f@a.c:12": 300, "f@a.c:13;g": 40}, "old")
    leaks({"f@a.c:9": 7, "f@a.c:12": 300, "f@a.c:13": 100, "f@a.c:14": 200}, "new")
    assert sum(amount for *_, amount in changes()) == -33
    assert all(abs(amount) <= 40 for *_, amount in changes())
    leaks({"f@a.c:10": 200, "f@a.c:11": 300, "f@a.c:12;g": 40}, "new")
    assert changes() == [("f", 0, -100)]


def test_closures_that_change_their_numbers_keep_their_own_figures():
    leaks({"f::{closure#0}@a.rs:3": 100, "f::{closure#1}@a.rs:5": 200}, "old")
    leaks({"f::{closure#0}@a.rs:3": 1, "f::{closure#1}@a.rs:4": 100,
           "f::{closure#2}@a.rs:6": 200}, "new")
    assert changes() == [("f::{closure#0}", 3, 1)]


def test_static_functions_of_one_name_stay_with_their_files():
    leaks({"init@/a/x/util.c:1": 10, "init@/a/y/util.c:1": 500}, "old")
    leaks({"init@/b/y/util.c:4": 500, "init@/b/x/util.c:2": 11}, "new")
    assert changes() == [("init", 2, 1)]


def test_in_one_build_different_lines_stay_different():
    for path, line in ("old", 10), ("new", 20):
        leaks({f"f@a.c:{line}": 100}, path)
        text = Path(path).read_text()
        Path(path).write_text(text.replace("a 0 0", "#module 1000 2000 0 abcd /bin/app\na 0 0"))
    assert sorted(changes()) == [("f", 10, -100), ("f", 20, 100)]


def test_threads_are_paired_by_number_and_name_then_by_name():
    def save(path, *threads):
        recording = RecordingBuilder()
        for number, (name, size) in enumerate(threads, 1):
            recording.lines += [f"#thread {number} {number} 0 0", f"#thread-name {number} {name}"]
            recording.allocate("main", size, thread=number)
        return recording.save(path)

    old = save("old", ("app-1", 10), ("io", 200), ("pool", 3000), ("pool", 4000), ("gone", 50))
    new = save("new", ("app-2", 11), ("pool", 3300), ("io", 220), ("pool", 4004), ("added", 60))
    threads = support.report(new, "--diff", old)["threads"]
    assert [(thread["name"], thread["leaked_bytes"], thread["recording"]) for thread in threads] \
        == [("app-2", 1, 0), ("pool", 300, 0), ("io", 20, 0), ("pool", 4, 0), ("added", 60, 0),
            ("gone", -50, 1)]
    assert support.analyze(new, "--diff", old, "--threads").count("only in the base") == 1
