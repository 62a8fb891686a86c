"""What a scan calls unreachable, and whose the rest is, against ledgers and against Memcheck."""
import collections
import re
import sys
from pathlib import Path

import pytest

from lib import harness, support
from lib.scans import only_scan, read_scans


def reached_from(starts, edges):
    seen, pending = set(starts), list(starts)
    while pending:
        fresh = edges[pending.pop()] - seen
        seen |= fresh
        pending += fresh
    return seen


class Ledger:
    """Answers by the definitions, with one search for each root."""

    def __init__(self, printed):
        self.sizes, self.edges = [], collections.defaultdict(set)
        roots, self.result = collections.defaultdict(set), None
        for kind, *words in map(str.split, printed.splitlines()):
            if kind == "block":
                self.sizes.append(int(words[0]))
            elif kind == "edge":
                self.edges[int(words[0])].add(int(words[1]))
            elif kind == "root":
                roots[words[0]].add(int(words[1]))
            else:
                self.result = int(words[0])
        reach = {root: reached_from(starts, self.edges) for root, starts in roots.items()}
        holders = collections.Counter(block for blocks in reach.values() for block in blocks)
        self.lost = set(range(len(self.sizes))) - set(holders)
        self.shared = {block for block, count in holders.items() if count > 1}
        self.retained = {root: blocks - self.shared for root, blocks in reach.items()}

    def total(self, blocks):
        return sum(self.sizes[block] for block in blocks), len(blocks)

    def direct_blocks(self):
        """One for each group of lost blocks that reach one another, and that no other reaches."""
        reach = {block: reached_from({block}, self.edges) & self.lost for block in self.lost}
        below = set().union(*({other for other in others if block not in reach[other]}
                              for block, others in reach.items()))
        return len({min(other for other in reach[block] if block in reach[other])
                    for block in self.lost - below})


@pytest.mark.parametrize("when", ["exit", "request"])
@pytest.mark.parametrize("seed", range(100 if harness.FULL else 10))
def test_a_random_graph_agrees_with_its_ledger(seed, when):
    graph = harness.program("lib/programs/random_graph.c")
    ledger = Ledger(support.trace(graph, seed, when).stdout)
    scan = read_scans()[0][0]
    assert scan.cause == when and scan.unreachable == ledger.total(ledger.lost)
    assert scan.direct[1] == ledger.direct_blocks()
    assert ledger.result == (scan.unreachable[0] if when == "request" else None)
    assert scan.shared == ledger.total(ledger.shared)
    found = collections.defaultdict(lambda: (0, 0))
    for (kind, thread, name), held in scan.retained.items():
        found[f"{name if kind == 'global' else kind}:{thread}"] = held
    for root, blocks in ledger.retained.items():
        # Each new thread's descriptor also holds glibc's table of its storage.
        table = root.startswith("tls") and root != "tls:1"
        assert found[root][1] - table == len(blocks), root
        assert 0 <= found[root][0] - ledger.total(blocks)[0] <= table * 1000, root


@pytest.mark.parametrize("scenario", re.findall(
    r"SCENARIO\((\w+)\)", (support.TESTS / "scan/hiding_places.c").read_text()))
def test_a_pointer_is_found_in_an_odd_place(scenario):
    support.trace(harness.program("scan/hiding_places.c", "-Wl,-z,now"), scenario)
    scans, refusals = read_scans()
    assert not refusals and scans[-1].unreachable == (77, 1) and scans[-1].live[0] >= 1077


def test_packed_pointers_and_integers_in_a_heap_at_low_addresses():
    program = harness.program("scan/hiding_places.c", "-no-pie")
    support.trace(program, "packed_pointers")
    assert only_scan().unreachable == (77, 1)
    support.trace(program, "shifted_integers")
    assert only_scan().retained["global", 0, "global"][1] > 900


def glib_program(*flags):
    glib = support.run("pkg-config", "--cflags", "--libs", "glib-2.0").stdout.split()
    return support.build("scan/leak_among_caches.cpp", "-O1", *flags, *glib)


def test_a_small_leak_stands_out_from_large_caches():
    gate = [support.LAUNCHER, "--fail-if", "unreachable>0"]
    said = support.run(*gate, glib_program(), status=3).stderr
    assert "11.2 kB in 200 blocks is unreachable" in said
    assert only_scan().direct == (11_200, 200)
    assert re.search(r"^Unreachable.*\n.* 200 blocks  make_token ", support.analyze(), re.M)
    roots = [holder["root"] for holder in support.report("--holders")["holders"]]
    assert roots[:3] == ["render_cache", "dictionary", "config"]
    assert "calls to allocation functions" in support.run("heaptrack_print", "out.zst").stdout
    support.run(*gate, glib_program("-DFIXED"))


def test_rust_loses_a_cycle_and_a_forgotten_value():
    support.run("rustc", "-g", "-O", support.TESTS / "scan/lost_values.rs")
    support.trace("./lost_values")
    scan = only_scan()
    assert (scan.direct, scan.indirect) == ((5000 + 32, 2), (32, 1))
    assert scan.retained["global", 0, "lost_values::CACHE"][0] >= 100_000


PROGRAMS = {
    "perl": ["perl", "-e", "my %h; $h{$_} = [$_] for 1..5000"],
    "git": ["git", "diff", "--no-index", "numbers", "square.s"],
    "sort": ["sort", "-n", "numbers"],
    "as": ["as", "square.s"],
    "ld": ["ld", "-shared", "square.o"],
    "make": ["make", "-n", "square"],
    "awk": ["awk", "{ sums[$1 % 100] += $1 }", "numbers"],
    "tar": ["tar", "cf", "all.tar", "numbers"],
    "sqlite3": ["sqlite3", ":memory:", "create table t(a); insert into t values (1)"],
    "python3": [sys.executable, "-S", "-c", "kept = [bytes(1000) for _ in range(100)]"],
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_agrees_with_memcheck(name):
    Path("numbers").write_text("".join(f"{i * 7919 % 5000}\n" for i in range(5000)))
    Path("square.c").write_text("int square(int x) { return x * x; }\n")
    support.run("gcc", "-save-temps", "-c", "square.c")
    env = {"PERL_HASH_SEED": 1}
    # In a heap below 4 GB, Memcheck takes some integers for pointers.
    log = support.run("valgrind", "--aspace-minaddr=0x200000000", *PROGRAMS[name], env=env,
                      status=None).stderr
    assert "HEAP SUMMARY" in log
    lost = sum(int(figure.replace(",", "")) for figure in
               re.findall(r"(?:definitely|indirectly) lost: ([\d,]+)", log))
    # A stale pointer can hide a block in one run, since addresses are random.
    found = []
    while len(found) < 3 and max(found, default=-1) < 0.98 * lost:
        support.trace(*PROGRAMS[name], env=env, status=None)
        found.append(only_scan().unreachable[0])
    assert 0.98 * lost <= max(found) <= lost
