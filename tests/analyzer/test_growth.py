"""What grows, and what only seems to. The models are seeded, and have a tick for each round."""
import collections
import random
import re

import pytest

from lib import harness, support
from lib.recording_builder import RecordingBuilder, refusal

ROUNDS = 100


class Model:
    """Each pattern is a generator that does one round's work at a time."""

    def __init__(self, seed):
        self.recording = RecordingBuilder()
        self.random = random.Random(seed)
        self.pace = self.random.randint(3, 20)

    def allocate(self, name, size):
        return self.recording.allocate(f"main;{name}", size)

    def doubling_vector(self, name="doubling_vector"):
        block, capacity, length, step = None, 0, 0, self.random.randint(100, 10000)
        while True:
            length += step
            while length > capacity:
                capacity = 2 * capacity or 8
                block, old = self.allocate(name, capacity), block
                if old:
                    self.recording.release(old)
            yield

    def hash_table(self):
        for _ in self.doubling_vector("hash_table"):
            for _ in range(self.pace):
                self.allocate("hash_table", 32)
            yield

    def steady_churn(self, name="steady_churn"):
        slots = [None] * self.random.randint(5, 100)
        while True:
            for _ in range(2 * self.pace):
                slot = self.random.randrange(len(slots))
                if slots[slot]:
                    self.recording.release(slots[slot])
                slots[slot] = self.allocate(name, self.random.randint(1, 40) * 100)
            yield

    def slow_leak(self):
        interval = self.random.randint(1, 5)
        while True:
            self.allocate("slow_leak", self.random.randint(16, 200))
            yield from range(interval)

    def bounded_cache(self):
        entries, limit = collections.deque(), self.pace * self.random.randint(10, 60)
        while True:
            for _ in range(self.pace):
                entries.append(self.allocate("bounded_cache", self.random.randint(10, 30) * 10))
                if len(entries) > limit:
                    self.recording.release(entries.popleft())
            yield

    def start_up(self):
        for _ in range(self.random.randint(2, 15)):
            for _ in range(self.pace):
                self.allocate("start_up", 1000)
            yield

    def run(self, *names, idle_rounds=0, path="out.zst"):
        patterns = [getattr(self, name)() for name in names]
        for turn in range(ROUNDS + idle_rounds):
            for pattern in patterns * (turn < ROUNDS):
                next(pattern, None)
            self.recording.tick(10 * turn)
        return self.recording.save(path)


def trends(*arguments):
    report = support.report("--growth", *arguments)
    return ({site["name"]: site["trend"] for site in report[key]} for key in ("growth", "levelled"))


@pytest.mark.parametrize("idle_rounds", [0, 150])
def test_growth_is_told_from_bounds_and_start_up(idle_rounds):
    growing = ["doubling_vector", "hash_table", "slow_leak"]
    for seed in range(20):
        Model(seed).run(*growing, "steady_churn", "bounded_cache", "start_up",
                        idle_rounds=idle_rounds)
        found, level = trends()
        assert found == dict.fromkeys(growing, "stopped" if idle_rounds else "growing"), seed
        assert level["bounded_cache"] == "bounded", seed
        assert level.get("start_up", "start-up") == "start-up", seed


def test_a_short_load_in_a_long_run_is_found():
    Model(1).run("hash_table", "steady_churn", idle_rounds=20000)
    assert next(trends()) == {"hash_table": "stopped"}


def test_a_leak_is_found_after_a_large_start_and_before_a_clean_up():
    recording = RecordingBuilder()
    blocks = []
    for turn in range(ROUNDS):
        blocks.append(recording.allocate("main;table", 10**7 if turn < 8 else 100))
        recording.tick(10 * turn)
    for turn in range(ROUNDS, ROUNDS + 20):
        for _ in range(5):
            recording.release(blocks.pop(0))
        recording.tick(10 * turn)
    assert next(trends(recording.save())) == {"table": "growing"}


@pytest.mark.parametrize("pattern, site, caller", [
    ("doubling_vector", "doubling_vector(int)", "main"),
    ("leak_by_one_caller", "new_message()", "leak_by_one_caller(int)"),
])
def test_growth_in_a_real_program_is_shown_with_its_caller(pattern, site, caller):
    support.trace(harness.program("analyzer/programs/growth_patterns.cpp"), pattern, 1)
    growing, = support.report("--growth")["growth"]
    assert (growing["name"], growing["callers"][0]["name"]) == (site, caller)


def test_the_summary_mentions_clear_growth_only():
    Model(1).run("hash_table", "bounded_cache")
    assert re.search(r"finding: hash_table keeps growing, by .*--growth", support.analyze())
    Model(1).run("steady_churn", "bounded_cache")
    assert "--growth" not in support.analyze()


def test_each_of_several_files_is_judged_by_itself():
    Model(1).run("bounded_cache", path="a")
    Model(2).run("slow_leak", path="b")
    short = RecordingBuilder()
    short.allocate("main", 1)
    report = support.report("--growth", "a", "b", short.save("c"))
    assert [(site["name"], site["recording"]) for site in report["growth"]] == [("slow_leak", 1)]
    assert "1 of the 3 recordings have too few samples" in report["notes"][0]
    assert "Too few samples" in support.analyze("--growth", "c")


def test_the_net_change_counts_releases_of_older_blocks():
    recording = RecordingBuilder()
    old = [recording.allocate("main;cache", 100) for _ in range(3)]
    recording.tick(10, "warm")
    for block in old:
        recording.release(block)
    recording.allocate("main;cache", 100)
    recording.allocate("main;leak", 7)
    recording.tick(20)
    recording.allocate("main;late", 1000)
    recording.tick(30)
    recording.save()
    for start in "warm", "10ms":
        report = support.report("--net", "--from", start, "--to=20ms")
        assert [(site["name"], site["leaked_bytes"], site["live_blocks"])
                for site in report["sites"]["leaked_bytes"]] == \
            [("cache", -200, -2), ("leak", 7, 1)]
    assert support.report("--net", "--from=20ms")["totals"]["leaked_bytes"] == 1000
    assert "--from" in refusal("--net", status=2)
    assert "after the end" in refusal("--net", "--from=5s")
    assert "pipe" in refusal("--net", "--from=0", "-", input=recording.text())


@pytest.mark.parametrize("ending, word", [("#end exit", "leaked"), ("#end killed", "live"),
                                          ("#end exec", "live"), ("", "live")])
def test_only_a_program_that_has_exited_leaks(ending, word):
    recording = RecordingBuilder()
    recording.allocate("main", 5)
    text = support.analyze("-", input=recording.text().replace("#end exit", ending))
    assert re.search(rf"\n  {word} +5 B  in 1 block\n", text) and f"\n{word.title()}: " in text
    assert word == "leaked" or "leaked" not in text.lower()
