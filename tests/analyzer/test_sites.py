"""Which line a report blames, and what it tells of one site."""
import re

import pytest

from lib import harness, support
from lib.recording_builder import RecordingBuilder, leaks, refusal, stacks


def sites(*arguments, cost="allocations"):
    return support.report("--top=100", *arguments)["sites"][cost]


def calls_by_function(*arguments):
    return {group["name"]: group["allocations"]
            for group in support.report("--by=function", *arguments)["groups"]}


@pytest.mark.parametrize("flag", ["-g", "-g0"])
def test_wrappers_and_pools_are_passed_over_but_constructors_are_not(flag):
    support.trace(harness.program("analyzer/programs/wrapped_calls.c", flag))
    calls = calls_by_function()
    assert set(calls) == {f"use_{name}" for name in [*"abcde", "constructor", "data"]}
    assert calls["use_constructor"] == calls["use_data"] == 5000 and calls["use_a"] == 1002
    assert {site["via"]["name"] for site in sites() if site["name"] == "use_e"} >= {"obtain"}


def test_wrappers_are_recognised_without_any_names():
    support.trace(harness.program("analyzer/programs/wrapped_calls.c", "-s"))
    counts = sorted(calls_by_function().values())
    assert len(counts) == 7 and counts[0] == 1002 and counts[-2:] == [5000, 5000]


def test_the_programs_own_lines_lead_and_name_the_library_function():
    flags = support.run("pkg-config", "--cflags", "--libs", "glib-2.0").stdout.split()
    support.trace(harness.program("analyzer/programs/glib_cache.c", *flags))
    top = sites(cost="peak_bytes")[:3]
    assert all(site["file"].endswith("glib_cache.c") for site in top)
    assert {site["via"]["name"] for site in top} == \
        {"g_string_append_printf", "g_strdup_printf", "g_hash_table_insert"}
    assert "via g_string_append_printf  in libglib" in support.analyze()
    assert "libglib" in support.report("--by=module")["groups"][0]["name"]


@pytest.mark.parametrize("library", [
    "/usr/lib/libxml.so.2!parse@../parser.c:9",
    "/opt/libxml.so!parse",
    "parse@/usr/include/xml/parser.h:9",
    "xml::parse@/home/me/.cargo/registry/src/index/xml-1.0.0/src/lib.rs:9",
])
def test_a_library_is_the_site_only_if_no_own_line_calls_it(library):
    leaks({f"main@main.c:3;load@load.c:5;{library}": 2, f"worker;{library}": 1})
    own, other = sites(cost="leaked_bytes")
    assert (own["name"], own["line"]) == ("load", 5) and own["via"]["name"].endswith("parse")
    assert other["name"].endswith("parse")


def test_an_expanded_crate_has_sites_of_its_own():
    leaks({"app::main@src/main.rs:3;xml::parse@/cargo/xml-1.0.0/src/lib.rs:9": 1})
    assert sites()[0]["name"] == "app::main"
    assert sites("--expand-crates=app,xml")[0]["name"] == "xml::parse"


def test_the_largest_caller_is_shown_and_not_the_largest_path():
    recording = RecordingBuilder()
    for stack, count in {"p;rare;new": 4, "x;usual;new": 3, "y;usual;new": 2,
                         "z;usual;new": 1}.items():
        for _ in range(count):
            recording.allocate(stack, 10)
    recording.save()
    assert [(caller["name"], caller["allocations"]) for caller in sites()[0]["callers"]] == \
        [("usual", 6), ("x", 3)]
    assert re.search(r"100 B 100% +10 blocks  new.*\n +60% from usual.*\n +30% from x",
                     support.analyze())


def test_an_alloc_fn_that_matches_nothing_gets_a_warning():
    leaks({"main;pool_get": 1})
    assert support.report("--alloc-fn=pool_get")["warnings"] == []
    warning, = support.report("--alloc-fn=pool")["warnings"]
    assert "`pool` matches no function" in warning and "pool_get" in warning


@pytest.mark.parametrize("path", [
    "/rustc/59807616/library/backtrace/src/symbolize/gimli.rs",
    "/rustc/59807616/library/std/src/../../backtrace/src/symbolize/gimli.rs",
    "/rust/deps/addr2line-0.24.2/src/unit.rs",
])
def test_what_std_takes_in_from_elsewhere_collapses_with_it(path):
    leaks({f"app::main@src/main.rs:1;std::backtrace_rs::resolve@{path}:2;app::f@src/f.rs:3": 1})
    assert stacks("--collapse-crates=std") == {"app::main;[std];app::f": 1}


def test_one_site_has_exact_figures():
    recording = RecordingBuilder("#run 1")
    recording.tick(0)
    kept = recording.allocate("main;a;fill@x.c:7", 100)
    brief = recording.allocate("main;b;fill@x.c:7", 100)
    recording.allocate("main;other", 5)
    recording.tick(100)
    recording.release(brief)
    recording.tick(300)
    recording.release(kept)
    recording.allocate("main;a;fill@x.c:7", 120)
    recording.lines.append("#realloc")
    recording.tick(500)
    recording.tick(999)
    recording.save()
    for pattern in "fill", "x.c:7", "f*l", "il":
        site, = support.report("--site", pattern)["site"]
        assert [site[key] for key in ("allocations", "peak_blocks", "live_blocks", "reallocs",
                                      "mean_lifetime_ms")] == \
            [3, 2, 1, 1, (400 + 200 + 500 + 1) // 3]
    assert [(row["name"], row["allocations"]) for row in site["callers"]] == [("a", 2), ("b", 1)]
    assert site["histogram"] == [{"max_size": 128, "allocations": 3, "allocated_bytes": 320}]
    assert [point["live_bytes"] for point in site["course"]] == [0, 200, 100, 120, 120, 120]
    text = support.analyze("--site=fill")
    assert re.search(r"leaked +120 B +96%  in 1 block", text) and "367 ms" in text


def test_a_function_that_is_no_site_shows_what_passes_through_it():
    leaks({"main;load;a": 1, "main;load;b": 2, "main;c": 4})
    function, = support.report("--site=load")["site"]
    assert function["inclusive"] and function["leaked_bytes"] == 3
    assert [site["name"] for site in function["allocated_in"]] == ["b", "a"]
    assert function["reallocs"] is None
    assert "no site or function matches `lode`" in support.report("--site=lode")["warnings"][0]


def test_habits_of_a_real_program():
    support.trace(harness.program("analyzer/programs/habits.cpp"))
    findings = {name: re.findall("regrows a buffer|live for less", support.analyze("--site", name))
                for name in ("append_bytes", "push_without_reserving", "replace_at_random",
                             "overlap_briefly", "keep_blocks")}
    assert findings == {"append_bytes": ["regrows a buffer"], "replace_at_random": [],
                        "push_without_reserving": ["regrows a buffer"], "keep_blocks": [],
                        "overlap_briefly": ["live for less"]}
    assert support.report("--site=append_bytes")["site"][0]["reallocs"] == 2999
    report = support.report()
    assert {finding["kind"]: finding["name"] for finding in report["findings"]}.items() >= \
        {"regrowth": "append_bytes", "short-lived": "overlap_briefly"}.items()
    assert report["sites"]["leaked_bytes"][0]["live_blocks"] == 20000


def test_sampled_blocks_are_scaled_and_come_back_to_none():
    recording = RecordingBuilder("#sample 1000")
    for block in [recording.allocate("freed", 1000, requested=30) for _ in range(7)]:
        recording.release(block)
    recording.allocate("kept", 1000, requested=100)
    totals = support.report(recording.save())["totals"]
    assert (totals["peak_blocks"], totals["live_blocks"]) == (233, 10)


@pytest.mark.parametrize("check, status", [
    ("site:app::load:leaked>6", 3), ("site:app::load:leaked>7", 0), ("site:load.rs:calls>=2", 3),
    ("site:load.rs:5:blocks>1", 0), ("crate:xml:peak>3", 3), ("crate:xml:peak>4", 0),
    ("crate:app:peak>103", 0), ("site:app::save:peak>99", 3),
])
def test_a_check_on_one_site_or_crate(check, status):
    leaks({"app::load@load.rs:5": 3, "app::save@save.rs:1": 100,
           "app::load@load.rs:6;xml::parse@/cargo/xml-1.0.0/src/lib.rs:9": 4})
    assert "warning" not in support.run(support.ANALYZER, "--fail-if", check, status=status).stderr


def test_a_check_on_a_sites_change_and_on_no_site():
    leaks({"a": 100, "b": 1000}, "old")
    leaks({"a": 120, "b": 1000})
    support.analyze("--diff=old", "--fail-if=site:a:peak>+19%", status=3)
    support.analyze("--diff=old", "--fail-if=site:a:peak>+20%", "--fail-if=site:b:peak>+0")
    assert "no site" in support.run(support.ANALYZER, "--fail-if=site:c:peak>0").stderr
    assert "only peak" in refusal("--fail-if=site:a:rss>1", status=2)
    assert "site:PATTERN" in refusal("--fail-if=file:a:peak>1", status=2)
