"""The page's answers about sites, callers, growth, scans and runs, against the text and JSON."""
import re
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from selenium.webdriver import Keys

import example_recordings as examples
from lib import support
from lib.recording_builder import Holder, RecordingBuilder, leaks
from page_figures import COLUMNS, address, json_tree, place_of, whole_tree

pytest_plugins = ["browser"]


def test_a_top_site_says_how_much_its_caller_has(show):
    leaks({f"main;caller{n}@/src/a.c:{n};grow@/src/a.c:99": 1000 for n in range(1, 12)}
          | {"main;only@/src/a.c:50;lone@/src/a.c:60": 500})
    assert show().texts("#sites .callers") == ["9% fromcaller1a.c:1", "fromonlya.c:50"]
    assert "9% from caller1 " in support.analyze()


def test_callers_have_lines_and_name_the_collapsed_crates_between(show):
    def callers():
        return dict(zip(page.texts("#callers td.text"), page.figures("#callers")))

    builder = examples.ExampleBuilder()
    for count, stack in [(40, "pool::run@1"), (3, "main@10"), (2, "main@11 json::each@2")]:
        builder.allocate(10, f"{stack} app::merge@22", count)
    page = show(builder.save(), "--collapse-crates=pool,json", "--by=function")
    assert callers() == {"no caller in viewcalled by collapsed[pool]": 400, "mainshop.cpp:10": 30,
                         "mainshop.cpp:11through collapsed[json]": 20}
    page.click("#callers .through", "[pool]")
    assert callers()["pool::runshop.cpp:1"] == 400


def test_callers_are_those_of_the_chosen_moment(show):
    page = show(examples.shop(), view=address(tab="calls", cost="300ms"))
    then = support.folded("--at=300ms", cost="leaked")
    page.click("#functions .name", "main")
    assert page.figures("#chosen-function") == [sum(then.values()), 0] == [3500, 0]
    assert page.text("#chosen-function .figures").startswith("Live at 300 ms")
    assert page.figures("#callees") == [3000, 500]


def test_a_filter_leaves_every_share_as_in_the_text(show):
    page = show(examples.shop(), "--filter-bt-function=json", "--bottom-up")
    text = support.analyze("--filter-bt-function=json")
    share = re.search(r"6.00 kB +(\d+%).*json::value", text)[1]
    assert share == "20%" == page.text("#sites .percent")
    assert f"holds {share}" in page.texts("#findings li")[0]
    assert f"({share})" in page.hover(".box .name", "json::value")
    page.go(address(tab="tree", search="json::value"))
    assert page.text("tr.match .share") == share and share in page.text("#found")
    page.go(address(cost="100ms"))
    assert page.text("#sites .percent") == "92%"


def test_the_threads_of_a_diff_are_paired(show):
    arguments = [examples.shop(rows=130), "--diff", examples.shop("base"), "--threads"]
    Path("base").write_text(Path("base").read_text().replace("#end", "#thread 3 66 1 0\n#end"))
    page = show(*arguments)
    assert [(row["name"], row["peak_bytes"]) for row in page.rows("#threads")] == \
        [("1 main", 10000), ("2 clerk", 0), ("3 [unnamed] (only in the base)", 0)]
    assert page.figures("#totals")[0] == 10000


def test_a_click_on_a_site_shows_its_details(show):
    recording = examples.recorded("rayon", 0.03)
    page = show(recording, "--cost=allocations")
    page.click("#sites li > data")
    site = support.report(recording, "--site", page.texts("#sites .place")[0],
                          "--cost=allocations")["site"][0]
    assert page.text("#chosen-site .full-name") == site["name"] == "wordcount::make_document"
    assert page.figures("#site-facts") == [
        site[key] for key in [*COLUMNS, "unreachable_bytes", "reallocs", "mean_lifetime_ms"]]
    shown, printed = ([[row["name"], place_of(row), *map(row.get, COLUMNS)] for row in rows]
                      for rows in (page.rows("#site-callers"), site["callers"]))
    assert shown == printed
    assert [row["allocations"] for row in page.rows("#sizes")] == \
        [bucket["allocations"] for bucket in site["histogram"]]
    assert "regrows a buffer" in page.text("#panel .finding")

    page = show(examples.shop(), "--site=json::value")
    assert page.text("#chosen-site .full-name") == "json::value"
    assert page.find("#site-course .course").get_attribute("data-most") == "6000"


def test_growth_has_the_figures_of_the_text(show):
    recording = RecordingBuilder()
    for tick in range(1, 301):
        recording.allocate("main;serve@/src/a.c:5;remember@/src/a.c:9", 35000 + tick % 7 * 111)
        if tick < 30:
            recording.allocate("main;load@/src/a.c:2", 90000)
        recording.tick(10 * tick)
    page, report = show(recording.save()), support.report("--growth")
    finding = re.search(r"keeps growing, by [^;]*", " ".join(support.analyze().split()))[0]
    assert finding in page.text("#findings")
    page.click("#findings .link", "More")
    for table, key in (("#growing", "growth"), ("#levelled", "levelled")):
        (site,) = report[key]
        assert [row["name"] for row in page.rows(table)] == [site["name"]]
        assert page.figures(table) == [site["gained_bytes"], site["bytes_per_second"]]
    page.click("#growing .name", "remember")
    assert page.text("#chosen-site .full-name") == "remember"
    assert "too short" in show(examples.shop(), "--growth").text("#panel")


def scanned(path="out.zst", entries=4000):
    recording = RecordingBuilder()
    for stack, size in {"main;list": 100, "main;list;node": 900, "main;table": 1000,
                        "main;entry": entries, "main;key": 30, "main;pool": 200}.items():
        recording.allocate(stack, size)
    recording.tick(100)
    below_table = {"main;entry": (entries, 1, {"main;key": (30, 1)})}
    recording.scan({"main;list": (100, 1), "main;list;node": (0, 0, 900, 1)}, [
        Holder("cache", {"main;table": (1000, 1, below_table)}),
        Holder("registry", {"main;pool": (200, 1)}, shared=1)])
    return recording.save(path)


def test_unreachable_blocks_are_a_cost(show):
    page = show(scanned(), "--cost=unreachable")
    assert page.figures(".tile[aria-pressed=true]") == [1000]
    assert page.sites() == [("node", 900), ("list", 100)] and "all indirect" in page.text("#sites")
    assert page.boxes() == \
        [(0, "total", 1000), (1, "main", 1000), (2, "list", 1000), (3, "node", 900)]
    assert "has lost 90% of the unreachable bytes" in page.text("#findings")
    keys = ["unreachable_bytes"]
    assert whole_tree(page, keys) == json_tree(keys=keys)
    page = show(examples.shop())
    assert "Unreachable" not in page.text("main") and not page.all("#tab-holders")


def test_holders_are_a_tree(show):
    def rows(table):
        pairs = zip(page.rows(table), page.figures(f"{table} td:nth-child(3)"))
        return [(row["depth"], row["name"], amount) for row, amount in pairs]

    page, report = show(scanned(), "--holders"), support.report("--holders", "--threshold=0")
    for table, key, amount in (("#retained", "holders", "retained_bytes"),
                               ("#shared", "shared", "shared_bytes")):
        (root,) = report[key]
        assert rows(table) == [(0, root["root"], root[amount])] + \
            [(link["depth"], link["name"], link["bytes"]) for link in root["chain"]]
    page.click("#retained .name", "cache")
    assert rows("#retained") == [(0, "cache", 5030)]
    page.press(Keys.RIGHT, Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert page.text("#chosen-site .full-name") == "entry"

    page = show("out.zst", "--diff", scanned("base", entries=1500), "--holders")
    assert rows("#retained") == [(0, "cache", 2500), (1, "table", 2500), (2, "entry", 2500)]


def test_the_processes_of_a_run_share_one_time_axis(show):
    program = support.build(support.SOURCE / "contrib/bench/workloads/held_blocks.c")
    support.run(support.LAUNCHER, "--follow-children", "-o", "run.zst", "sh", "-c",
                f"{program} 1000 1000 1; {program} 3000 1000 1; true")
    page = show("run.zst", "--with-children")
    report = support.report("run.zst", "--with-children", "--by=process")
    processes = sorted(report["groups"], key=lambda process: process["start_ms"])
    first, second = (process for process in processes if process["peak_bytes"] >= 10**6)
    assert page.texts("#legend .place")[:2] == [f"pid {second['pid']}", f"pid {first['pid']}"]
    assert page.text("#peak-label").startswith("peak 3.0")

    page.click("#chart")
    assert sorted((row["name"], row["peak_bytes"]) for row in page.rows("#processes")) == \
        sorted((process["name"], process["peak_bytes"]) for process in processes)
    lanes = dict(page.run("""
        return [...document.querySelectorAll('#processes tbody tr')].map((row) => {
            const {x, width} = row.querySelector('polygon').getBBox();
            const path = row.querySelector('.callers .name').textContent;
            return [path, [x / 1000, width / 1000]]})"""))
    whole = report["totals"]["runtime_ms"]
    for process in (first, second):
        assert lanes[Path(process["path"]).name] == pytest.approx(
            [process["start_ms"] / whole, process["runtime_ms"] / whole], abs=0.03)


def test_an_inferred_place_names_its_crate_and_says_that_it_is_a_guess(show):
    leaks({"app+0x1@crates/cli/src/main.rs?;app+0x2@crates/parser/src/lib.rs?": 100})
    page = show()
    assert page.texts("#sites .place") == ["parser/src/lib.rs?", "cli/src/main.rs?"]
    assert "parser/src/lib.rs?" in support.analyze()
    assert page.boxes()[-1] == (2, "parser/src/lib.rs? app+0x2", 100)
    assert "inferred" in page.hover("#sites .name")


def test_a_rotated_run_shows_times_of_day_from_its_first_part(show, monkeypatch):
    monkeypatch.setenv("TZ", "XXX-5:45")
    began = datetime(2026, 3, 1, 22, tzinfo=timezone(timedelta(hours=5, minutes=45)))
    six_days, hour = 6 * 24 * 3_600_000, 3_600_000
    recording = RecordingBuilder(f"#date {int(began.timestamp()) * 1000:x}",
                                 f"#part 9 {six_days:x}")
    recording.lines.append("#restated")
    recording.tick(0)
    for step in range(1, 25):
        recording.allocate("main;remember", 100_000)
        recording.tick(step * hour // 6)
    page = show(recording.save())
    assert "from 2026-03-07 22:00:00 UTC+05:45" in page.texts(".fact")
    assert "from 2026-03-07 22:00:00" in page.text(".scope")
    assert page.text("#peak-label") == "peak 2.40 MB at 2026-03-08 02:00:00"
    labels = [text for text in page.texts("#chart text") if re.fullmatch(r"[\d:-]{5,}", text)]
    assert labels == ["22:00", "23:00", "2026-03-08", "01:00", "02:00"]
    page.click("#chart", share=0.3)
    assert re.fullmatch(r"Live at 2026-03-07 2[23]:\d0:00: top sites", page.text("#sites h2"))
    page.click("#tab-growth")
    assert "rising since 2026-03-07 22:" in page.text("#growing")
    assert page.texts("#growing .axis span")[0] == "22:00"

    Path("plain").write_text(re.sub(r"#(part|restated).*\n", "", Path("out.zst").read_text()))
    assert show("plain").text("#peak-label") == "peak 2.40 MB at 4 h"
