"""Time windows, threads, growth, diffs, merges, sampling, suppressions and checks."""

import collections
import random
from pathlib import Path

import pytest

from lib import support
from lib.recording_builder import COSTS, RecordingBuilder, leaks, refusal, stacks

Event = collections.namedtuple("Event", "is_release block thread")
Block = collections.namedtuple("Block", "site size owner ms")


def random_run(seed, **options):
    """Returns its events. A block's `ms` is that of the tick after its allocation."""
    rng = random.Random(seed)
    recording, live, events = RecordingBuilder(**options), [], []
    for ms in range(10, 210, 10):
        for _ in range(rng.randrange(60)):
            thread = rng.choice([1, 1, 2, 66])
            if live and rng.random() < 0.45:
                block, written = live.pop(rng.choice([-1, rng.randrange(len(live))]))
                recording.release(written, thread)
                events.append((ms, Event(True, block, thread)))
            else:
                block = Block(rng.choice("abcd"), rng.choice([0, 8, 100, 5000]), thread, ms)
                live.append((block, recording.allocate(block.site, block.size, thread)))
                events.append((ms, Event(False, block, thread)))
        recording.tick(ms, mark=f"m{ms}")
    recording.save()
    return events


def ledger(events, start=0, end=1000, owner=None, per_thread=False):
    """Maps each cost to its share for each site, the slow and obvious way."""
    costs = {cost: collections.Counter() for cost in COSTS}
    previous = {}
    for ms, event in events:
        block, scope = event.block, event.thread if per_thread else 0
        is_temporary = previous.get(scope) == block[:2] and (
            block.owner == event.thread or not per_thread
        )
        previous[scope] = None if event.is_release else block[:2]
        if ms > end or block.ms <= start or owner not in (None, block.owner):
            continue
        costs["leaked"][block.site] += -block.size if event.is_release else block.size
        counted, summed = (
            ("temporary", "temporary-bytes") if event.is_release else ("allocations", "allocated")
        )
        if is_temporary or not event.is_release:
            costs[counted][block.site] += 1
            costs[summed][block.site] += block.size
        if sum(costs["leaked"].values()) > sum(costs["peak"].values()):
            costs["peak"] = costs["leaked"].copy()
    return {cost: dict(+sites) for cost, sites in costs.items()}


def figures(*arguments):
    groups = support.report("--by=function", *arguments)["groups"]
    return {
        cost: {group["name"]: group[key] for group in groups if group[key]}
        for cost, key in COSTS.items()
    }


@pytest.mark.parametrize("seed", range(8))
def test_every_question_agrees_with_a_ledger(seed):
    events = random_run(seed)
    assert figures() == ledger(events)
    assert figures("--temporary=thread") == ledger(events, per_thread=True)
    assert (
        figures("--at=0.07")
        == figures("--at=79ms")
        == figures("--at=m70")
        == ledger(events, end=70)
    )
    assert figures("--from=50ms") == figures("--from=m50") == ledger(events, start=50)
    assert (
        figures("--from=m50", "--to=0.12s")
        == figures("--from=55ms", "--to=m120")
        == ledger(events, 50, 120)
    )
    assert figures("--thread=66", "--from=30ms") == ledger(events, 30, owner=66, per_thread=True)
    report = support.report()
    for thread in report["threads"]:
        own = ledger(events, owner=thread["number"])
        assert all(
            thread[COSTS[cost]] == sum(own[cost].values()) for cost in COSTS if cost != "peak"
        )
    assert report["totals"]["temporary_per_thread"] == sum(
        ledger(events, per_thread=True)["temporary"].values()
    )


def test_heaptracks_files_say_what_they_cannot_answer():
    events = random_run(1, heaptrack=True)
    assert figures() == ledger(events) and figures("--at=70ms") == ledger(events, end=70)
    assert support.report("--at=70ms")["warnings"] == []
    assert "not exact" in support.report("--from=50ms")["warnings"][0]
    assert "does not record threads" in refusal("--thread=1")
    for option in ("--by=thread", "--temporary=thread"):
        assert "does not record threads" in support.report(option)["warnings"][0]


def test_a_tree_says_when_heaptrack_cut_its_stacks():
    for depth, heaptrack, is_noted in ((62, True, True), (61, True, False), (62, False, False)):
        path = leaks({";".join(f"f{n}" for n in range(depth)): 1}, heaptrack=heaptrack)
        assert ("innermost 62 frames" in support.analyze("--tree", path)) == is_noted


def test_a_time_in_an_idle_spell_leaves_out_what_came_after():
    recording = RecordingBuilder()
    recording.allocate("early", 1)
    recording.tick(10)
    recording.allocate("late", 2)
    recording.tick(5000)
    recording.save()
    assert stacks("--at=2s") == {"early": 1} and stacks("--from=2s") == {"late": 2}
    assert "after the end" in support.report("--at=1m")["warnings"][0]
    assert "after its end, at 5.001 s" in refusal("--from=1m")


def test_repeated_and_missing_marks():
    recording = RecordingBuilder()
    for turn in range(3):
        recording.allocate(f"turn{turn}", 1)
        recording.tick(7, mark="next turn")
    recording.tick(7, mark="2s")
    recording.save()
    assert stacks("--at=next turn") == {"turn0": 1}
    assert stacks("--from=next turn", "--to=next turn") == {"turn1": 1}
    assert stacks("--from=next turn#2", "--to=mark:2s") == {"turn2": 1}
    assert "its marks are next turn, 2s" in refusal("--at=nxt")
    assert [mark["live_bytes"] for mark in support.report()["marks"]] == [1, 2, 3, 3]


def test_a_thread_is_chosen_by_number_id_or_a_name_given_late():
    recording = RecordingBuilder("#thread 1 100 0 0", "#thread 2 101 1 0", "#thread 3 102 1 0")
    for thread in (1, 2, 3):
        recording.allocate(f"f{thread}", thread, thread)
    recording.lines += ["#thread-name 2 pool-a", "#thread-name 3 pool-b"]
    recording.save()
    assert stacks("--thread=2") == stacks("--thread=257") == stacks("--thread=pool-a") == {"f2": 2}
    assert stacks("--thread=pool-*") == {"f2": 2, "f3": 3} and stacks("--thread=main") == {"f1": 1}
    assert stacks("--thread=3", "-", input=recording.text()) == {"f3": 3}
    assert "no thread matches" in refusal("--thread=nobody")
    assert [group["name"] for group in support.report("--by=thread")["groups"]] == [
        "3 pool-b",
        "2 pool-a",
        "1 main",
    ]


@pytest.mark.parametrize("ticks", [12, 5000])
def test_growth_tells_a_leak_from_a_cache_a_spike_and_churn(ticks):
    recording, kept = RecordingBuilder(), []
    recording.allocate("cache", 10**9)
    for tick in range(ticks):
        kept.append(recording.allocate("leak", 100))
        passing = recording.allocate("spike" if tick == ticks - 2 else "churn", 10**6)
        recording.tick(10 * tick + 10)
        recording.release(passing)
    for block in kept:
        recording.release(block)
    recording.tick(10 * ticks + 10)
    (site,) = support.report("--growth", recording.save())["growth"]
    assert site["name"] == "leak" and site["bytes_per_second"] == pytest.approx(10_000, rel=0.2)
    assert "leak" in support.analyze("--growth")
    assert "too short" in support.analyze("--growth", leaks({"f": 1}))


def test_growth_finds_a_late_leak_but_not_what_start_up_has_loaded():
    recording = RecordingBuilder()
    for tick in range(40):
        recording.allocate("late" if tick >= 10 else "loaded", 100)
        recording.tick(10 * tick)
    assert [site["name"] for site in support.report("--growth", recording.save())["growth"]] == [
        "late"
    ]


def test_the_histogram():
    leaks({"a": 1, "b": 8, "c": 9, "d": 1000, "e": 1000})
    assert [[*bucket.values()] for bucket in support.report()["histogram"]] == [
        [8, 2, 9],
        [16, 1, 9],
        [1024, 2, 2000],
    ]
    assert support.analyze("--histogram", "-H", "sizes").splitlines()[-1].split()[:5] == [
        "1,024",
        "2",
        "40%",
        "2.00",
        "kB",
    ]
    assert Path("sizes").read_text() == "1\t1\n8\t1\n9\t1\n1000\t2\n"


def test_diff_and_merge_match_stacks_whatever_their_addresses():
    old = leaks({"main;same": 5, "main;gone": 7, "main;grown": 10}, "old")
    new = leaks({"main;fresh": 2, "main;grown": 15, "main;same": 5}, "new", heaptrack=True)
    assert stacks("--diff", old, new) == {"main;gone": -7, "main;grown": 5, "main;fresh": 2}
    assert stacks(old, new) == {"main;same": 10, "main;gone": 7, "main;grown": 25, "main;fresh": 2}
    report = support.report("-d", old, new)
    assert report["totals"]["peak_bytes"] == 0 and report["base_totals"]["peak_bytes"] == 22
    assert [row["name"] for row in report["tree"]] == ["total", "main", "gone", "grown", "fresh"]
    assert "+5 B" in support.analyze("-d", old, new)
    assert "sum of their peaks" in support.analyze(old, new)


@pytest.mark.parametrize(
    "check, fails",
    [
        ("peak>1M", True),
        ("peak > 1.1 MB", False),
        ("peak>=1.1M", True),
        ("peak>1.05MiB", False),
        ("leaked_bytes<1100001", True),
        ("allocations==1", True),
        ("calls>1", False),
        ("rss>1M", True),
        ("runtime>2s", True),
        ("runtime_ms>2500", False),
        ("temporary-bytes>0", False),
        ("suppressed>0", False),
    ],
)
def test_fail_if(check, fails):
    recording = RecordingBuilder()
    recording.allocate("f", 1_100_000)
    recording.tick(2000)
    result = support.run(support.ANALYZER, recording.save(), "--fail-if", check, status=3 * fails)
    assert "1.10 MB" in result.stdout and (check in result.stderr) == fails


@pytest.mark.parametrize(
    "check, fails",
    [
        ("peak>+9%", True),
        ("peak>10%", False),
        ("peak>99", True),
        ("peak>+100", False),
        ("peak<-1", False),
    ],
)
def test_fail_if_on_growth(check, fails):
    support.run(
        support.ANALYZER,
        leaks({"f": 1100}),
        "-d",
        leaks({"f": 1000}, "base"),
        "--fail-if",
        check,
        status=3 * fails,
    )


def test_samples_are_scaled_and_every_output_says_so():
    recording = RecordingBuilder("#sample 1000")
    for turn in range(30):
        block = recording.allocate("small", 4096, requested=3000)
        recording.release(block, temporary=turn < 15)
    recording.allocate("large", 1 << 20, requested=1 << 20)
    report = support.report(recording.save())
    assert report["estimated"] and report["sample_bytes"] == 4096
    assert figures()["allocations"] == {"small": round(30 * 4096 / 3000), "large": 1}
    assert figures()["temporary"] == {"small": round(15 * 4096 / 3000)}
    assert "~1.05 MB" in support.analyze() and "~1.05 MB" in support.analyze("--tree")
    for name in ("text", "json", "folded", "massif", "heaptrack", "pprof"):
        result = support.run(
            support.ANALYZER, f"--format={name}", *["-o", "binary"] * (name == "pprof")
        )
        assert "estimates" in result.stdout + result.stderr


def test_the_report_tells_what_the_recording_notes():
    recording = RecordingBuilder(
        "A ",
        "#allocator glibc",
        "#allocator jemalloc",
        "#warning Link it dynamically.",
        "#lost 2",
        "#lost 1f",
        "#children 3 0",
    )
    recording.allocate("f", 1)
    report, text = support.report(recording.save()), support.analyze()
    assert (report["attached"], report["lost_events"], report["children"]) == (True, 31, 3)
    assert report["allocators"] == ["glibc", "jemalloc"] and len(report["warnings"]) == 2
    for phrase in (
        "attached period",
        "glibc, jemalloc",
        "warning: Link it dynamically.",
        "31 events",
        "3 child processes",
        "--follow-children",
    ):
        assert phrase in text


def test_it_says_once_how_to_get_names_where_they_matter():
    assert (
        support.analyze(leaks({"main;app+0x10": 5, "main;app+0x20": 5})).count("--debug-paths") == 1
    )
    assert "symbols" not in support.analyze(leaks({"/lib/libc.so.6!libc.so.6+0x27000;main;f": 5}))
    text = support.analyze(leaks({"main;/lib/libz.so!": 5}, heaptrack=True))
    assert "0x1001 in libz.so" in text and "record again" in text


@pytest.mark.parametrize(
    "pattern, left",
    [
        ("cache", "a"),
        ("^fill", "ab"),
        ("^cache_fill$", "a"),
        ("c*_f*l", "a"),
        ("fill$", "a"),
        ("cache$", "ab"),
        ("libz.so", "a"),
        ("store.c", "a"),
        ("main", ""),
        ("app::keep", "b"),
        ("Cache", "ab"),
    ],
)
def test_suppression_patterns(pattern, left):
    leaks({"main;_ZN3app4keepEv;a": 1, "main;/lib/libz.so!cache_fill@store.c:3;b": 2})
    Path("rules").write_text(f"leak:{pattern}\n")
    assert sorted(stack[-1] for stack in stacks("--suppressions=rules")) == list(left)
    report = support.report("--suppressions=rules")
    assert (
        report["totals"]["leaked_bytes"] + report["totals"]["suppressed_bytes"]
        == report["totals"]["peak_bytes"]
        == 3
    )
    assert report["threads"][0]["leaked_bytes"] == report["totals"]["leaked_bytes"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_typed_suppression_file(encoding):
    leaks({"a1": 1, "b1": 2, "c1": 4})
    Path("rules").write_bytes("leak:a1 \r\n\r\n # note\r\n\tleak: b1".encode(encoding))
    assert stacks("--suppressions=rules") == {"c1": 4}
    Path("rules").write_bytes("leak:a1\r\nrace:b1\r\n".encode(encoding))
    assert "rules: line 2: expected `leak:PATTERN`" in refusal("--suppressions=rules")


def test_suppressions_do_not_hide_in_a_comment_that_a_bare_cr_ends():
    Path("rules").write_bytes(b"# note\rleak:f\r")
    assert "CR alone" in refusal("--suppressions=rules", leaks({"f": 1}))


def test_builtin_and_embedded_suppressions():
    recording = RecordingBuilder("S leak:plain", "S a leak:sized")
    for stack, size in (("plain", 1), ("sized", 2), ("dl_open_worker;f", 4), ("mine", 8)):
        recording.allocate(stack, size)
    recording.save()
    assert stacks() == {"mine": 8}
    assert sum(stacks("--disable-embedded-suppressions").values()) == 11
    assert sum(stacks("--disable-builtin-suppressions").values()) == 12
    assert "leak:dl_open_worker" in support.analyze("--print-suppressions")
