"""The analyzer on recordings of mappings and residency that the tests write line by line."""
import random
from pathlib import Path

import pytest

from lib import support
from memory.address_space import below, mapped, memory

HEAD = """v 10400 3
#heaptrace 1
I 1000 100000
s 3 app
s 5 first
s 6 second
i 10 1 2
i 20 1 3
t 1 0
t 2 0
a 0 0
#thread 1 64 0 0
#thread 2 65 1 1
#map 1000 2000 5 file 0 0 /bin/app
#pages all
"""
STORY = """#map 10000 10000 3 anon 1 1
c a
#unmap 12000 2000 1
#map 1e000 8000 3 anon 2 2
c 14
#unmap 0 20000 1
c 1e
"""
READINGS = """#area heap 0
#area anon 1
#usage 1 4000000 4000000 4000000
#usage 2 9000 9000 1000
#memory 4010000 4010000 4002000 3f00000
c 28
#memory 4010000 4010000 4002000 2000000
c 32
#usage 2 0 0 0
#memory 4007000 4007000 4001000 100
c 3c
"""


def write(body, name="out.zst"):
    Path(name).write_text(HEAD + body + "#end exit\n")


def test_unmapping_splits_and_spans_and_mapping_replaces():
    write(STORY)
    assert mapped(cost="peak") == {("first",): 0xc000, ("second",): 0x8000,
                                   ("[present at start]", "/bin/app"): 0x2000}
    assert mapped() == {("second",): 0x6000}
    assert below(mapped("--at=10ms"), "first") == 0x10000
    assert mapped("--from=10ms", cost="peak") == {("second",): 0x8000}
    assert mapped("--thread=2", cost="allocated") == {("second",): 0x8000}
    assert support.report("--pages-as-heap=yes")["totals"]["peak_bytes"] == 0x16000
    assert support.report()["totals"]["peak_bytes"] == 0


def test_exports_and_diffs_measure_mapped_bytes():
    write(STORY)
    write("#map 10000 1000 3 anon 2 1\n", "base.zst")
    massif = support.analyze("--pages-as-heap", "--format=massif")
    assert f"mem_heap_B={0x16000}\n" in massif and "(page allocation syscalls)" in massif
    assert support.report("--pages-as-heap", "--diff=base.zst")["totals"]["peak_bytes"] == 0x13000


def test_the_peak_is_the_last_reading_before_teardown_and_has_a_remainder():
    write(STORY + READINGS)
    table, rows = memory()
    assert table["ms"] == 0x28 and rows["live blocks"]["resident_bytes"] == 0x2000000
    assert rows["first"]["reserved_bytes"] == 0x9000
    assert (rows["remainder"]["reserved_bytes"], rows["remainder"]["resident_bytes"]) \
        == (0x7000, 0x1000)


@pytest.mark.parametrize("line, complaint", [
    ("#map 1000 ffffffffffffffff 3 anon 1 1", "a size"),
    ("#map 1000 1000 3 anon 9 1", "a stack index"),
    ("#usage 1 0 0 0", "an area"),
    ("#usage 0 0 0 0", "areas count from 1"),
    ("#memory 1000 1000 2000 0", "resident bytes"),
    ("#stack-used 1", "a stack's depth"),
])
def test_a_damaged_record_is_named_by_its_line(line, complaint):
    write(line + "\n")
    error = support.run(support.ANALYZER, status=1).stderr
    assert "line 16" in error and complaint in error


def test_mutated_records_never_crash():
    generator = random.Random(6)
    for _ in range(60):
        lines = [line.split(" ") for line in (STORY + READINGS).splitlines()]
        for fields in generator.sample(lines, 2):
            fields[generator.randrange(1, len(fields))] = generator.choice(
                ["0", "1", "2", "fff", "7ffffffffffffff", "arena", "\x1b[2J"])
        write("".join(" ".join(fields) + "\n" for fields in lines))
        result = support.run(support.ANALYZER, "--memory", "--threads", "--pages-as-heap", "--tree",
                             status=None)
        assert result.returncode in (0, 1) and "\x1b" not in result.stdout + result.stderr
