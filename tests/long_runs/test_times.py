"""Times before the end, times of day and days, and the parts that a window reads."""
import os
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from lib import support
from long_runs.services import MARKED_SIZE, next_part, parts, service, site, tell

HOUR = 3_600_000
ZONE = {"TZ": "XXX-2"}  # Two hours ahead of UTC.
START = datetime(2026, 3, 1, 22, tzinfo=timezone(timedelta(hours=2)))


def write(name, first_hour, hours, part=0, lines=()):
    """Just after each hour begins, one block of 100 bytes is allocated and kept."""
    text = ["v 10400 3", "#heaptrace 1", "#process 7 host", "#run 1", "#clock 1",
            f"#date {int(START.timestamp()) * 1000:x}"]
    text += [f"#part {part:x} {first_hour * HOUR:x}"] * bool(part)
    text += ["X service", "s 4 site", "i 1000 0 1", "t 1 0", "a 64 1"]
    text += ["+ 0"] * first_hour + ["#restated", "c 0"] * bool(first_hour)
    for hour in range(hours):
        text += ["+ 0", f"c {hour * HOUR + 10:x}", *lines * (hour == 4), f"c {(hour + 1) * HOUR:x}"]
    Path(name).write_text("\n".join([*text, f"#end {'rotation' if 'part' in name else 'exit'}\n"]))


@pytest.fixture(params=["whole", "rotated"])
def three_days(request):
    if request.param == "whole":
        write("out.zst", 0, 72)
    for part in range(1, 13 * (request.param == "rotated")):
        write(f"out.part{part:06}.zst" if part < 12 else "out.zst", 6 * part - 6, 6, part)


def live_blocks(*arguments):
    report = support.report(*arguments, env=ZONE)
    assert not report["warnings"]
    return report["totals"]["live_blocks"]


def complaint(*arguments, status=1, **options):
    return support.run(support.ANALYZER, *arguments, status=status, env=ZONE, **options).stderr


@pytest.mark.parametrize("time, blocks", [
    ("-90m", 71), ("-1d", 48), ("-1 d 2 h", 46), ("1d", 24), ("1.5 days", 36), ("2d1h30m", 50),
    ("21:30", 72), ("22:30", 49), ("03:59:59.5", 54), ("2026-03-02 01:30", 4),
    ("2026-03-02T01:30:15", 4), ("2026-03-03", 26),
])
def test_a_moment(three_days, time, blocks):
    assert live_blocks("--at", time) == blocks


@pytest.mark.parametrize("arguments, blocks", [
    (["--from=-150m"], 2), (["--from=-9.5h", "--to=-30m"], 9), (["--from=-30d"], 72),
    (["--from=20:30", "--to=23:00"], 1), (["--from=23:30", "--to=01:30"], 2),
    (["--from=6h", "--to=12.5h"], 7), (["--from=-9.5h", "--to=-30m", "--net"], 9),
])
def test_a_window(three_days, arguments, blocks):
    report = support.report(*arguments, env=ZONE)
    assert report["totals"]["allocations"] == report["totals"]["live_blocks"] == blocks


def test_long_times_print_as_people_say_them():
    for hours, words in (2, "2 h"), (72, "3 d"), (171, "7 d 3 h"):
        write("out.zst", 0, hours)
        assert f"run time {words} " in " ".join(support.analyze().split()) + " "


@pytest.mark.parametrize("three_days", ["rotated"], indirect=True)
@pytest.mark.parametrize("arguments, needed", [
    (["--from=-1h"], (12, 12)), (["--at=13h"], (3, 3)), (["--from=7h", "--to=19h"], (2, 4)),
    (["--to=13h", "--all-parts"], (1, 3)), (["out.part000005.zst", "--from=-7h"], (4, 5)),
])
def test_a_window_reads_only_the_parts_that_it_needs(three_days, arguments, needed):
    for number, name in enumerate([*parts(), "out.zst"], 1):
        if not needed[0] <= number <= needed[1]:
            with open(name, "a") as file:
                file.write("- ffffff\n")
    [span] = support.report(*arguments)["parts"]
    assert (span["first"], span["last"]) == needed


@pytest.mark.parametrize("three_days", ["rotated"], indirect=True)
def test_times_before_the_oldest_part(three_days):
    for name in parts()[:8]:
        os.remove(name)
    assert "out.part000009.zst, which begins at 2 d (2026-03-03 22:00:00)" in \
        complaint("--at=1d")
    report = support.report("--from=1d")
    assert "window begins at 2 d" in report["warnings"][0]
    assert report["totals"]["live_blocks"] == 24 and live_blocks("--from=0") == 72


def test_a_mark_that_looks_like_a_time_is_still_a_mark():
    write("out.zst", 0, 100, lines=["#mark 3d", "#mark 12:30"])
    assert live_blocks("--at=3d") == live_blocks("--at=12:30") == 5
    assert live_blocks("--at=2d") == 48


def test_times_that_cannot_be_found(three_days):
    assert "is before the start of out.zst" in complaint("--at=-4d")
    assert "is not before" in complaint("--from=-1h", "--to=-2h")
    assert "after its end, at 2026-03-04 22:00:00" in complaint("--from=4d")
    assert "neither a time" in complaint("--at=25:00")
    assert "one before the end" in complaint("--at=-5x", status=2)
    assert "name a file" in complaint("-", "--at=-1h", input=Path("out.zst").read_text())


def test_a_recording_without_a_date_has_no_time_of_day():
    Path("out.zst").write_text("v 10400 3\na 1 0\n+ 0\nc a\n+ 0\nc 7d0\n")
    assert "does not tell the time of day" in complaint("--at=12:00")
    assert live_blocks("--at=-1s") == 1


def test_blocks_keep_their_ages_across_parts():
    with service(rotate="50ms") as process:
        tell(process, "keep 30")
        next_part()
        next_part()
        tell(process, "mark begin", "release", "keep 11")
        next_part()
        tell(process, "keep 2")
    [mark] = support.report("--all-parts")["marks"]
    for window in ["--from=begin", "--all-parts"], [f"--from={mark['ms'] - 15}ms"]:
        figures = site("marked_site", *window)
        assert (figures["allocations"], figures["leaked_bytes"]) == (13, 13 * MARKED_SIZE)
        assert not support.report(*window)["warnings"]
