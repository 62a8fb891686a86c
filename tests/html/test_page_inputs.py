"""The page of large, empty, foreign, sampled and hostile recordings."""
import os
from pathlib import Path

import pytest

import example_recordings as examples
from lib import support
from page_figures import address, paths

pytest_plugins = ["browser"]


def every_view(page):
    """The text of the page, with each tab open in turn."""
    texts = []
    for tab in page.texts("#tabs button"):
        page.click("#tabs button", tab)
        texts.append(page.text("main"))
        assert not any(word in texts[-1] for word in ("NaN", "undefined", "Infinity"))
    page.click("#tab-flame")
    return "\n".join(texts)


def assert_trees_agree(page, *arguments):
    """The nodes that the page opens have the JSON's figures, and the first level adds up."""
    page.click("#tab-tree")
    for direction, options in (("Top-down", []), ("Bottom-up", ["--bottom-up"])):
        page.click("#controls button", direction)
        rows, nodes = page.rows("#tree"), support.report(*arguments, *options)["tree"]
        keys = [key for key in rows[0] if key not in ("name", "place", "depth")]
        for key in keys:
            assert rows[0][key] == nodes[0][key] == \
                sum(row[key] for row in rows if row["depth"] == 1)
        known = [[node[key] for key in ["name", "depth", *keys]] for node in nodes]
        for row in rows:
            if row["name"] != "[other]" and row["peak_bytes"] > rows[0]["peak_bytes"] / 100:
                assert [row[key] for key in ["name", "depth", *keys]] in known


def test_the_python_workload_gives_a_small_page_with_the_same_figures(show):
    recording = examples.recorded("python", 1)
    page = show(recording)
    assert os.path.getsize("report.html") < 5e6
    assert len(page.boxes()) > 100
    assert_trees_agree(page, recording)


@pytest.mark.parametrize("stacks, name_bytes", [(40_000, 8), (3000, 10_000)])
def test_size_is_bounded_and_the_remainder_makes_up_the_totals(show, stacks, name_bytes):
    page = show(examples.sprawling(stacks, name_bytes))
    assert os.path.getsize("report.html") < 5e6
    assert_trees_agree(page)
    totals = support.report()["totals"]
    assert page.sites()[-1][0] == "[other]"
    assert sum(amount for _, amount in page.sites()) == totals["peak_bytes"]
    page.click("#tab-threads")
    threads = page.rows("#threads")
    assert len(threads) <= 501 and "other threads" in threads[-1]["name"]
    assert sum(thread["allocations"] for thread in threads) == stacks


def test_pooled_stacks_give_exact_figures_or_marked_bounds(show):
    def marked(table):
        return page.run("""return [...document.querySelectorAll(arguments[0] + ' tbody tr')].map(
            (row) => row.querySelector('[data-cost=allocations]').textContent[0] === '≥')""", table)

    page = show(examples.too_deep_to_keep_whole(), "--cost=allocations")
    assert os.path.getsize("report.html") < 5e6
    short = 0
    for crates in ("", "lib"):
        options = [f"--collapse-crates={crates}"] * bool(crates)
        for direction in ("top-down", "bottom-up"):
            page.go(address(tab="tree", collapse=crates, direction=direction))
            page.find("#tree tbody tr").send_keys("*")
            nodes = support.report("--threshold=0", *options, *["--bottom-up"] * (
                direction == "bottom-up"), "--depth=6")["tree"]
            exact, shown = paths(nodes, ["allocations"]), paths(page.rows("#tree"), ["allocations"])
            assert len(shown) > 2 and any(marked("#tree")) == bool(crates)
            for (path, amount), is_bound in zip(shown.items(), marked("#tree")):
                if path[-1][0] != "[other]" and len(path) < 7:
                    assert amount <= exact[path] if is_bound else amount == exact[path]
                    short += amount < exact[path]
        assert ("--collapse-crates=lib" in page.text("#crates")) == bool(crates)
        page.click("#tab-calls")
        assert set(marked("#functions")) == {bool(crates)}
    assert short > 0

    page.go(address(tab="calls", search="app::leaf7"))
    assert page.rows("#functions")[0]["allocations"] == 200
    assert sum(row["allocations"] for row in page.rows("#callers")) == 30
    assert page.rows("#callers")[0]["place"] == "shop.cpp:1"


def test_a_recording_by_heaptrack(show):
    program = support.build(support.SOURCE / "contrib/bench/workloads/churn.c")
    # It may go on to start heaptrack_gui, which this makes give up.
    support.run("heaptrack", "-o", "theirs", program, 2, 20000, 5, status=None,
                env={"QT_QPA_PLATFORM": "none"})
    recording = next(Path().glob("theirs.*"))
    page = show(recording)
    assert page.figures("#totals")[1] == support.report(recording)["totals"]["allocations"] > 40000
    assert "heaptrack does not record threads" in every_view(page)
    assert_trees_agree(page, recording)


def test_no_allocations(show):
    Path("idle.c").write_text("int main(void) { return 0; }\n")
    support.trace(support.build(Path("idle.c").resolve()))
    for recording in ("out.zst", examples.ExampleBuilder().save("bare")):
        page = show(recording)
        assert page.figures("#totals")[:5] == [0] * 5
        assert "No allocations were recorded." in every_view(page)
        page.click("#chart")
        assert page.boxes() == page.sites() == []


def test_merged_windowed_and_filtered_recordings(show):
    examples.shop()
    page = show("out.zst", "out.zst")
    assert page.boxes()[0] == (0, "total", 59000) and "no common clock" in every_view(page)
    page = show("--from=loaded", "--to=300ms")
    assert page.boxes()[0] == (0, "total", 3000) and "Live: top sites" in every_view(page)
    page = show("--filter-bt-function=json")
    assert page.sites() == [("json::value", 6000)] and "Only stacks through" in every_view(page)


def test_a_sampled_recording_is_labelled_and_a_cut_one_warns(show):
    text = Path(examples.shop()).read_text()
    Path("sampled").write_text(text.replace("\nX ", "\n#sample 1000\nX "))
    page = show("sampled")
    assert "Estimates" in page.text(".message.scope")
    for selector in ("button.tile .value", "#sites li > data", ".box .amount"):
        assert {figure[0] for figure in page.texts(selector)} - {"0"} == {"~"}
    Path("cut").write_text(text.removesuffix("#end exit\n"))
    assert "cut short" in show("cut").text(".message.warning")


def test_a_sampled_memory_table_marks_the_rows_that_are_estimates(show):
    program = support.build(support.SOURCE / "contrib/bench/workloads/held_blocks.c")
    support.trace(program, 10000, 1000, 1, env={"HEAPTRACE_SAMPLE": "16K"})
    page = show("--memory")
    rows = dict(zip(page.texts("#memory .text")[1:],
                    page.texts("#memory [data-cost=reserved_bytes]")))
    estimates = {name for name, figure in rows.items() if figure.startswith("~")}
    assert estimates == \
        {name for name in ("live blocks", "free or overhead") if rows[name] != "0 B"}
    assert [line.split()[0] for line in support.analyze("--memory").splitlines()
            if line.endswith("live blocks")] == rows["live blocks"].split()[:1] != ["0"]


def test_hostile_text_stays_text(show):
    page = show(examples.hostile(), "--full-names")
    names = list(examples.HOSTILE.values())
    assert page.text("h1") == " ".join(names)
    assert [name for name, _ in page.sites()] == names
    assert [name for row, name, _ in page.boxes() if row == 2] == names
    for name in names:
        assert page.hover(".box .name", name).splitlines()[:2] == [name, f"{name}:1"]
        assert name[1:] in page.text(".message.warning")
    assert [mark[:20] for mark in page.texts(".mark-name")] == [name[:20] for name in names]
    page.click("#tab-threads")
    assert [row["name"][2:] for row in page.rows("#threads")] == names
    every_view(page)
    assert not page.all("img") and len(page.all("script")) == 2

    support.analyze("--full-names", "-o", "flame.svg")
    page.open("flame.svg")
    assert set(names) <= set(page.texts("text")) and not page.all("parsererror, img, script")


def test_the_watch_on_console_and_network_can_fail(browser):
    picture = '<svg xmlns="http://www.w3.org/2000/svg">{}</svg>'
    Path("noisy.svg").write_text(picture.format("<script>throw Error('trouble')</script>"))
    with pytest.raises(AssertionError, match="trouble"):
        browser.open("noisy.svg").wait_until(lambda: False)
    if browser.driver.name == "firefox":
        return
    Path("other.svg").write_text(picture.format(""))
    Path("fetching.svg").write_text(picture.format('<image href="other.svg"/>'))
    with pytest.raises(AssertionError, match="other.svg"):
        browser.open("fetching.svg").check_quiet()


def test_a_page_that_is_cut_short_says_so(browser):
    support.analyze(examples.shop(), "-o", "whole.html")
    whole = Path("whole.html").read_text()
    for marker in (":root {", 'id="tooltip"', 'type="application/octet-stream"', "function siteOf"):
        Path("cut.html").write_text(whole[:whole.index(marker) + 200])
        shown = browser.open("cut.html", waits=False).find("body").text
        assert "cut short" in shown and "JavaScript" not in shown
    Path("blocked.html").write_text(whole.replace("script-src 'unsafe-inline'; ", ""))
    shown = browser.open("blocked.html", waits=False).find("body").text
    assert "needs JavaScript" in shown and "cut short" not in shown
    browser.console()
    assert "Opening" not in browser.open("whole.html").find("body").text
