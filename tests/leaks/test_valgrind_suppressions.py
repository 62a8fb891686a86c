"""Reading the leak rules of Valgrind's suppression files, and generating such rules."""
import re
from pathlib import Path

import pytest

from lib import harness, support
from lib.recording_builder import Holder, RecordingBuilder, leaks, refusal

STACK = ("main@src/app.cpp:9;shop::Cart::Cart(int)@src/cart.cpp:20;"
         "shop::Cart::add(char const*) const@src/cart.cpp:30|grow@src/cart.cpp:12;"
         "/lib/libz.so.1!libz.so.1+0x40;/lib/libz.so.1!z_alloc")


def rule(frames, kinds=None, kind="Memcheck:Leak"):
    lines = ["a name", kind, *[f"match-leak-kinds: {kinds}"] * bool(kinds), *frames.split()]
    return "{\n" + "".join(f"   {line}\n" for line in lines) + "}\n"


def totals(rules, *arguments):
    Path("rules").write_text(rules)
    return support.report("--suppressions=rules", *arguments)["totals"]


@pytest.mark.parametrize("frames, matches", [
    ("fun:malloc fun:z_alloc", True),
    ("fun:*alloc fun:z_a??oc obj:*/libz.so* fun:grow fun:_ZNK4shop4Cart3addEPKc "
     "fun:_ZN4shop4CartC1Ei fun:main", True),
    ("obj:*/vgpreload_memcheck-amd64-linux.so obj:/lib/libz.so.1 fun:???", True),
    ("fun:malloc fun:realloc fun:z_alloc", True),
    ("... fun:main", True),
    ("fun:malloc ... fun:z_alloc ... ... fun:main ...", True),
    ("... fun:z_alloc@@ZLIB_1.2", True),
    ("... src:cart.cpp:12 src:cart.* src:cart.cpp", True),
    ("... fun:_ZNK4shop4Cart3add*", True),
    ("... fun:_ZN*4Cart3addE*", True),
    ("... fun:_ZN4shop4CartC?Ei", True),
    ("... fun:UnknownInlinedFun fun:shop::Cart::add*", True),
    ("fun:z_alloc", False),
    ("fun:_Znwm fun:z_alloc", False),
    ("fun:malloc fun:z_allo", False),
    ("fun:malloc fun:z_alloc fun:grow", False),
    ("fun:malloc fun:[z]_alloc", False),
    ("... obj:*/libz.so* fun:_ZNK4shop4Cart3addEPKc", False),
    ("... fun:main fun:grow", False),
    ("... fun:main fun:*", False),
    ("... src:cart.cpp:13", False),
    ("... fun:_ZNK4shop4Cart3addEi", False),
    ("... fun:_ZN*4Cart2ad*", False),
    ("... fun:_ZN4shop4CartD*", False),
])
def test_frames(frames, matches):
    assert totals(rule(frames), leaks({STACK: 10}))["leaked_bytes"] == (0 if matches else 10)


def test_the_allocation_function_counts_if_the_recording_tells_it():
    recording = RecordingBuilder()
    recording.ip("zeroed")
    recording.lines.append("#alias calloc")
    recording.allocate("zeroed", 10)
    assert totals(rule("fun:malloc fun:zeroed"), recording.save())["leaked_bytes"] == 10
    assert totals(rule("fun:calloc fun:zeroed"))["leaked_bytes"] == 0


def test_rust_symbols_match_with_any_hash():
    for symbol in ("_ZN3app4load17h0123456789abcdefE", "_ZN3app4load17h*E", "*3app4load*"):
        assert totals(rule(f"fun:malloc fun:{symbol}"),
                      leaks({"app::load": 10, "app::loader": 1}))["leaked_bytes"] == 1


def test_inlined_calls_match_by_their_bare_names():
    leaks({"app::load|app::load::{{closure}}|<app::Table<u8>>::grow::<u8>": 10})
    assert totals(rule("fun:malloc fun:grow<u8> fun:{closure#0} fun:*load"))["leaked_bytes"] == 0


@pytest.mark.parametrize("kinds, unreachable, leaked", [
    (None, 5000, 5000), ("all", 5000, 5000), ("none", 5021, 5321), ("definite", 5020, 5320),
    ("indirect", 5001, 5301), ("definite, indirect", 5000, 5300), ("reachable", 5021, 5021),
    ("possible", 5021, 5021)])
def test_kinds_of_leaks(kinds, unreachable, leaked):
    recording = RecordingBuilder()
    for stack, size in (("make", 1), ("make", 20), ("make", 300), ("other", 5000)):
        recording.allocate(stack, size)
    recording.scan({"make": (1, 1, 20, 1), "other": (5000, 1)}, [Holder("x", {"make": (300, 1)})])
    found = totals(rule("fun:malloc fun:make", kinds), recording.save())
    assert (found["unreachable_bytes"], found["leaked_bytes"]) == (unreachable, leaked)
    assert found["suppressed_bytes"] == 5321 - leaked


def test_other_rules_are_skipped_and_both_syntaxes_mix():
    text = ("==12== 5 bytes are lost\n" + rule("write(buf) ...", kind="Memcheck:Param") +
            rule("...", kind="drd,Helgrind:Race") + rule("...", kind="Helgrind:Leak") +
            "leak:second\n# a comment\n\n" + rule("fun:malloc #remark fun:first"))
    leaks({"first": 1, "second": 20, "third": 300})
    for spelling in (text, "\ufeff" + text.replace("\n", " \r\n").replace("   ", "\t").strip()):
        assert totals(spelling)["leaked_bytes"] == 300
    assert re.search(r"1 B +1  a name \(rules:21\)",
                     support.analyze("--suppressions=rules", "--print-suppressions"))


def test_each_threads_leaks_follow_the_rules():
    recording = RecordingBuilder("#thread 1 1 0 0", "#thread 2 2 1 0")
    recording.allocate("known", 10, thread=2)
    recording.allocate("new", 300, thread=2)
    totals(rule("fun:malloc fun:known"), recording.save())
    assert [thread["leaked_bytes"]
            for thread in support.report("--suppressions=rules")["threads"]] == [0, 300]


@pytest.mark.parametrize("text, message", [
    ("\n" + rule("fun:f")[:-2], "line 2: this rule lacks its `}`"),
    (rule("fun:f")[:-2] + rule("fun:f"), "line 5: the rule from line 1 lacks"),
    (rule(""), "line 4: the rule ends too soon"),
    (rule("func:f"), "line 4: expected `fun:NAME`"),
    (rule("fun:f", "certain"), "line 4: `certain` is no kind of leak"),
    ("{\nMemcheck:Leak\nfun:malloc\n}", "line 3: expected `Memcheck:Leak`"),
    ("}", "line 1: expected `leak:PATTERN`")])
def test_mistakes_are_explained(text, message):
    Path("rules").write_text(text)
    assert f"rules: {message}" in refusal("--suppressions=rules", leaks({"f": 1}))


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_the_rules_that_valgrind_generates(optimization):
    program = harness.program("leaks/rules_for_valgrind.cpp", optimization)
    support.run("valgrind", "-q", "--leak-check=full", "--show-leak-kinds=all",
                "--gen-suppressions=all", "--log-file=log", program)
    support.trace(program)
    harness.finished()
    everything = support.report()["totals"]["leaked_bytes"]
    assert everything > 21021
    assert support.report("--suppressions=log")["totals"]["leaked_bytes"] == 0
    # One rule hides one leak.
    rules = re.findall(r"== ([\d,]+) bytes in 1 blocks.*?(^{.*?^}\n)", Path("log").read_text(),
                       re.M | re.S)
    assert len(rules) >= 7
    for size, text in rules:
        assert totals(text)["suppressed_bytes"] == int(size.replace(",", "")), text


KNOWN = {"main@a.c:1;serve@a.c:2;token@a.c:3;xmalloc@a.c:4": (10, 1), "main@a.c:5": (20, 1),
         "main@a.c:6;app+0x40;<[T] as a::B>::f@b.rs:1": (0, 0, 40, 1),
         "main@a.c:7;/lib/x.so!": (5, 1)}
NEW = {"main@a.c:1;retry@a.c:8;token@a.c:3;xmalloc@a.c:4": (1000, 1),
       "main@a.c:1;serve@a.c:9;xmalloc@a.c:4": (2000, 1), "main@a.c:5|inlined@a.c:10": (4000, 1)}


def save_losses(lost, path):
    recording = RecordingBuilder()
    for stack, amounts in {**lost, "main@a.c:1;cache@a.c:11": (80000, 1)}.items():
        recording.allocate(stack, sum(amounts[::2]))
    recording.scan(lost, [Holder("cache", {"main@a.c:1;cache@a.c:11": (80000, 1)})])
    return recording.save(path)


def test_generated_rules_hide_the_known_leaks_and_no_others():
    rules = support.analyze(save_losses(KNOWN, "old.zst"), "--format=suppressions")
    found = totals(rules, "old.zst")
    assert (found["unreachable_bytes"], found["leaked_bytes"]) == (0, 80000)
    assert totals(rules, save_losses(KNOWN | NEW, "new.zst"))["unreachable_bytes"] == 7000
    assert totals(support.analyze("new.zst", "--format=suppressions", "--cost=leaked"),
                  "new.zst")["leaked_bytes"] == 0
    assert "would lose" in refusal("new.zst", "--suppressions=rules", "-o", "rules",
                                   "--format=suppressions")


def test_generated_rules_outlast_an_upgrade_of_a_library():
    def stack(inner):
        return f"main@a.c:5;/usr/lib/libz.so.1!z_open;/usr/lib/libz.so.1!{inner}"

    rules = support.analyze(leaks({stack("z_state|z_buffer"): 10}), "--format=suppressions")
    assert totals(rules, leaks({stack("libz.so.1+0x40"): 10}))["leaked_bytes"] == 0


def test_generated_rules_can_tell_lines_apart():
    save_losses({"main@a.c:5": (20, 1)}, "old.zst")
    save_losses({"main@a.c:5": (20, 1), "main@a.c:6": (300, 1)}, "out.zst")
    rules = support.analyze("old.zst", "--format=suppressions", "--lines")
    assert totals(rules)["unreachable_bytes"] == 300


def test_without_a_scan_rules_are_generated_for_all_that_is_leaked():
    result = support.run(support.ANALYZER, leaks({STACK: 10}), "-o", "known.supp")
    assert "all that is leaked" in result.stderr
    assert totals(Path("known.supp").read_text())["leaked_bytes"] == 0
