"""What reports and checks make of a scan for leaks, and of its absence."""
import gzip
import json
import re
from pathlib import Path

import pytest

from lib import support
from lib.recording_builder import Holder, RecordingBuilder, leaks, refusal, stacks

TOKEN = "main@app.c:9;serve@app.c:20;make_token@app.c:30;xmalloc@app.c:2"
LIST = "main@app.c:9;new_list@app.c:40"
NODE = "main@app.c:9;add_node@app.c:50"
CACHE = "main@app.c:9;fill_cache@app.c:60"
SAMPLED = "the recording is sampled; record without --sample"


def program(tokens=2, header=()):
    recording = RecordingBuilder(*header)
    for stack, size, count in ((TOKEN, 50, tokens), (LIST, 16, 1), (NODE, 100, 3),
                               (CACHE, 9000, 10)):
        for _ in range(count):
            recording.allocate(stack, size)
    recording.tick(10)
    return recording


def scan(recording, tokens=2, **options):
    lost = {LIST: (16, 1), NODE: (0, 0, 300, 3)}
    if tokens:
        lost[TOKEN] = (50 * tokens, tokens)
    recording.scan(lost, [Holder("cache", {CACHE: (90000, 10)})], **options)
    return recording


def scanned(path="out.zst", tokens=2):
    return scan(program(tokens), tokens).save(path)


def refused(path="out.zst", recording=None):
    recording = recording or program()
    recording.lines.append(f"#unscanned exit {SAMPLED}")
    return recording.save(path)


def unreachable(*arguments):
    totals = support.report(*arguments)["totals"]
    return totals["unreachable_bytes"], totals["unreachable_blocks"]


def check(condition, *arguments):
    result = support.run(support.ANALYZER, f"--fail-if={condition}", *arguments, status=None)
    return result.returncode, result.stderr


def section(text, title):
    return re.search(rf"^{title}.*?(?=\n\n|\Z)", text, re.M | re.S)[0]


def test_the_summary_leads_its_leaks_with_the_unreachable_sites():
    text = support.analyze(scanned())
    assert re.search(r"leaked +90.4 kB .*\n +unreachable +416 B +in 6 blocks", text)
    assert text.index("\nCalls:") < text.index("\nUnreachable:") < text.index("\nLeaked:")
    lost = section(text, "Unreachable")
    assert re.search(r"300 B +72% +3 blocks +add_node +app.c:50\n +all indirect", lost)
    assert re.search(r"100 B +24% +2 blocks +make_token +app.c:30\n +from serve", lost)
    assert "fill_cache" not in lost and "--holders" in lost
    assert "at exit (0.010 s), with a pause of 2 ms" in lost
    assert "Unreachable" not in support.analyze("--print-leaks=0")


def test_json_has_the_totals_the_sites_and_the_scans():
    report = support.report(scanned())
    keys = "unreachable_bytes", "unreachable_blocks", "indirect_bytes", "indirect_blocks"
    assert [report["totals"][key] for key in (*keys, "leaked_bytes")] == [416, 6, 300, 3, 90416]
    assert {site["name"]: [site[key] for key in keys]
            for site in report["sites"]["unreachable_bytes"]} == {
        "add_node": [300, 3, 300, 3], "make_token": [100, 2, 0, 0], "new_list": [16, 1, 0, 0]}
    assert report["tree"][0]["unreachable_bytes"] == 416
    assert report["scans"] == [{
        "number": 1, "ms": 10, "cause": "exit", "used": True, "refusal": None, "pause_us": 2000,
        "live_bytes": 90416, "live_blocks": 16, "unreachable_bytes": 416, "unreachable_blocks": 6,
        "recording": 0}]


def test_a_small_direct_leak_is_listed_beside_the_large_indirect_ones():
    recording = RecordingBuilder()
    lost = {f"main;part{i}": (0, 0, 1000, 1) for i in range(8)} | {"main;owner": (1, 1)}
    for stack, amounts in lost.items():
        recording.allocate(stack, sum(amounts[::2]))
    recording.scan(lost)
    text = section(support.analyze(recording.save()), "Unreachable")
    assert "owner" in text and re.search(r"3.00 kB .* 3 other sites", text)


def test_a_clean_scan_says_so():
    recording = program()
    recording.scan(holders=[Holder("cache", {CACHE: (90416, 16)})])
    assert "Unreachable: nothing;" in support.analyze(recording.save())
    assert unreachable() == (0, 0) and check("unreachable>0") == (0, "")


def test_the_cost_works_in_every_view_and_export():
    assert stacks(scanned(), cost="unreachable") == {
        "main;serve;make_token;xmalloc": 100, "main;new_list": 16, "main;add_node": 300}
    for view in ("--tree", "--bottom-up", "--by=function", "--by=process", "--site=add_node"):
        text = support.analyze("--cost=unreachable", view)
        assert "unreachable" in text and re.search("(300|416) B", text) and "scan: at exit" in text
    support.analyze("--cost=unreachable", "-o", "a.svg", "-o", "a.pb.gz", "-o", "a.html",
                    "-F", "a.stacks", "--flamegraph-cost-type=unreachable")
    assert "416 B" in Path("a.svg").read_text() and "fill_cache" not in Path("a.svg").read_text()
    assert b"unreachable_space" in gzip.decompress(Path("a.pb.gz").read_bytes())
    assert sum(int(line.split()[-1]) for line in Path("a.stacks").read_text().splitlines()) == 416


def test_a_refused_scan_gives_its_reason_and_no_figure():
    result = support.run(support.ANALYZER, refused())
    assert SAMPLED in section(result.stdout, "Unreachable: not known")
    assert "warning" not in result.stdout + result.stderr and "  unreachable" not in result.stdout
    report = support.report()
    assert unreachable() == (None, None) and not report["warnings"]
    assert report["scans"][0]["refusal"] == SAMPLED
    assert "unreachable" not in json.dumps([report["sites"], report["tree"]])
    for option in ("--cost=unreachable", "--holders"):
        assert SAMPLED in refusal(option)
    status, message = check("unreachable>0")
    assert status == 1 and SAMPLED in message


@pytest.mark.parametrize("heaptrack, remedy", [(False, "--leaks"), (True, "record with heaptrace")])
def test_a_recording_that_knows_no_scans_is_quiet_until_asked(heaptrack, remedy):
    assert "nreachable" not in support.analyze(leaks({"main": 5}, heaptrack=heaptrack))
    assert unreachable() == (None, None)
    status, message = check("site:main:unreachable>0")
    assert status == 1 and remedy in message


@pytest.mark.parametrize("condition, status", [
    ("unreachable>0", 3), ("unreachable>416", 0), ("unreachable-blocks==6", 3),
    ("site:make_token:unreachable==100", 3), ("site:fill_cache:unreachable>0", 0),
    ("site:serve:unreachable_blocks==2", 3)])
def test_checks(condition, status):
    assert check(condition, scanned())[0] == status
    support.analyze(f"--fail-if={condition}", "--version")


def test_an_earlier_scan_is_shown_but_passes_no_check_if_the_last_was_refused():
    recording = scan(program(), cause="request")
    recording.tick(20)
    text = section(support.analyze(refused(recording=recording)), "Unreachable")
    assert all(part in text for part in ("make_token", "not the program's end", "earlier", SAMPLED))
    status, message = check("unreachable>1M")
    assert status == 1 and SAMPLED in message
    assert check("unreachable>1M", "--at=scan#1") == (0, "")


def test_a_check_on_a_killed_program_names_the_scan_that_it_used():
    recording = scan(program(), cause="request")
    recording.ending = "killed"
    status, message = check("unreachable>1M", recording.save())
    assert status == 0 and "requested at 0.010 s" in message


def growing():
    recording = scan(program(), cause="request")
    for tokens, ms in ((3, 20), (4, 30)):
        recording.allocate(TOKEN, 50)
        recording.tick(ms, mark=f"before{tokens}")
        scan(recording, tokens, cause="request")
    recording.tick(40)
    return recording.save()


@pytest.mark.parametrize("options, expected", [
    ("", 516), ("--at=5ms", None), ("--at=0.010", 416), ("--at=29ms", 466), ("--at=scan", 416),
    ("--at=scan#2", 466), ("--at=before3", 466), ("--from=scan#1 --net", 100),
    ("--from=scan#1 --to=scan#2 --net", 50), ("--from=31ms --net", None), ("--from=15ms", None),
    ("--thread=1", None)])
def test_the_scan_is_chosen_by_time(options, expected):
    assert unreachable(growing(), *options.split())[0] == expected


def test_questions_that_no_scan_answers_are_refused():
    assert "`scan#1`, is at 0.010 s" in refusal(growing(), "--holders", "--at=5ms")
    assert "scan#1 to #3" in refusal("--at=scan#4")
    for option in ("--thread=1", "--from=15ms", "--pages-as-heap", "--by=thread"):
        assert "a scan" in refusal("--cost=unreachable", option, status=2)
    assert "--thread" in refusal("--fail-if=unreachable>0", "--thread=1", status=2)
    assert "unreachable_bytes" not in support.report("--by=thread")["groups"][0]


def test_a_diff_needs_a_scan_on_both_sides():
    old, new = scanned("old.zst"), scanned("new.zst", tokens=5)
    assert unreachable(f"--diff={old}", new) == (150, 3)
    assert check("unreachable>+0", f"--diff={old}", new)[0] == 3
    assert check("unreachable>+0", f"--diff={new}", old)[0] == 0
    assert check("site:make_token:unreachable>+149%", f"--diff={old}", new)[0] == 3
    assert check("site:make_token:unreachable>+150%", f"--diff={old}", new)[0] == 0
    for base, later in ((refused("none.zst"), new), (new, "none.zst")):
        assert unreachable(f"--diff={base}", later) == (None, None)
        assert "unreachable_bytes" not in support.report(f"--diff={base}", later)["sites"]
        status, message = check("unreachable>+0", f"--diff={base}", later)
        assert status == 1 and "none.zst" in message


def test_a_merge_claims_a_total_only_if_all_was_scanned():
    files = scanned("a.zst"), scanned("b.zst", tokens=3)
    assert unreachable(*files) == (882, 13)
    files += (refused("c.zst"),)
    assert unreachable(*files) == (None, None) and check("unreachable>1M", *files)[0] == 1
    text = support.analyze(*files)
    assert "in only 2 of 3 processes" in text
    assert f"c.zst: there was no scan at exit: {SAMPLED}" in text
    table = support.analyze(*files, "--by=process", "--cost=unreachable")
    assert re.search(r" kB +\? +\? .*\n +c.zst", table)


def test_a_recording_that_ends_in_exec_needs_no_scan():
    shell = program()
    shell.ending = "exec"
    files = shell.save("shell.zst"), scanned()
    assert unreachable(*files) == (416, 6) and check("unreachable>1M", *files)[0] == 0
    assert "1 of 2 recordings; the others end in exec" in support.analyze(*files)
    assert check("unreachable>0", "shell.zst")[0] == 1


def test_suppressions_apply_also_at_an_earlier_time():
    Path("rules").write_text("leak:make_token\n")
    totals = support.report(growing(), "--suppressions=rules")["totals"]
    assert (totals["unreachable_bytes"], totals["suppressed_unreachable_bytes"]) == (316, 200)
    report = support.report("--suppressions=rules", "--at=scan#2")
    assert report["totals"]["unreachable_bytes"] == 316 and not report["warnings"]
    assert report["totals"]["leaked_bytes"] == 90466


def test_indirect_blocks_go_with_the_last_direct_one():
    Path("rules").write_text("leak:new_list\n")
    assert unreachable(scanned(), "--suppressions=rules") == (400, 5)
    assert unreachable(scanned(tokens=0), "--suppressions=rules") == (0, 0)
    assert "apart from what is suppressed" in support.analyze("--suppressions=rules")


def test_a_scan_that_is_cut_short_does_not_count():
    recording = scan(program())
    Path("out.zst").write_text("\n".join(recording.lines[:-1]) + "\n")
    assert unreachable() == (None, None) and "cut short" in refusal("--holders")


@pytest.mark.parametrize("lines", [
    ["#scan-end"], ["#unreachable 1 1 1 0 0"], ["#scan exit 0 10 1", "#unreachable 1 11 1 0 0"],
    ["#scan exit 0 10 1", "#held 1 1 1 1 1 1"],
    ["#scan exit 0 10 1", "#holder global 0 0 0 10 1 x", "#held 2 1 1 1 1 1"],
    ["#scan exit 0 10 1", "#holder global 0 0 0 10 1 x", "#held 1 1 8 1 9 1"]])
def test_damaged_scans_are_refused(lines):
    recording = program()
    recording.lines += lines
    assert re.search(rf"line {len(recording.lines)}: .*damaged", refusal(recording.save()))
