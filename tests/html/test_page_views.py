"""Each view of the page, driven as a reader would, against the JSON report and known figures."""
import pytest
from selenium.webdriver import Keys

import example_recordings as examples
from lib import support
from page_figures import COLUMNS, COSTS, json_tree, whole_tree

pytest_plugins = ["browser"]


def test_it_opens_on_the_totals_and_the_answer(show):
    page, totals = show(examples.shop()), support.report()["totals"]
    keys = COLUMNS + ["peak_rss_bytes", "runtime_ms"]
    assert page.figures("#totals") == [totals[key] for key in keys]
    assert page.texts("#totals .value")[:3] == ["29.5 kB", "87", "31.5 kB"]
    assert page.text("h1") == "./shop --busy"
    assert page.texts("#findings li")[0] == "db::growshop.cpp:80 holds 78% of the peak (23.0 kB)"
    assert page.text("#peak-label") == "peak 29.5 kB at 200 ms"
    assert page.texts(".mark-name") == ["loaded"]


def test_each_cost_has_the_sites_and_the_flame_graph_of_the_text_reports(show):
    page, report = show(examples.shop()), support.report()
    for label, key in COSTS.items():
        page.click("#controls button", label)
        assert page.sites() == [(site["name"], site[key]) for site in report["sites"][key]]
        cost = key if key == "temporary_bytes" else key.removesuffix("_bytes")
        expected = {(): 0}
        for stack, amount in support.folded(cost=cost.replace("_", "-")).items():
            for depth in range(len(stack) + 1):
                expected[stack[:depth]] = expected.get(stack[:depth], 0) + amount
        assert sorted((row, amount) for row, _, amount in page.boxes()) == \
            sorted((len(stack), amount) for stack, amount in expected.items())


def test_zoom_search_and_hover(show):
    page = show(examples.shop())
    whole = page.boxes()
    assert page.hover(".box .name", "shop::fill").splitlines() == [
        "shop::fill", "/src/shop.cpp:30 (20.0 kB)", "/src/shop.cpp:31 (3.00 kB)", "shop",
        "Peak: 23.0 kB (78%)"]
    page.click(".box .name", "shop::load")
    assert page.boxes()[:4] == [(0, "total", 29500), (1, "main", 29500), (2, "shop::load", 6500),
                                (3, "json::parse", 6000)]
    widths = [box.size["width"] for box in page.all(".box")]
    assert widths[2] == widths[0] and widths[3] == pytest.approx(widths[0] * 60 / 65, abs=1)
    page.click("#reset-zoom")
    assert page.boxes() == whole

    page.press("/", "JSON::")
    assert set(page.texts(".box.match .name")) == {"json::parse", "json::value"}
    assert page.text("#found") == "Found on 1 path: 6.00 kB (20%)"
    page.press("nothing")
    assert not page.all(".box.match") and page.text("#found").startswith("Nothing found")


@pytest.mark.parametrize("direction", ["Top-down", "Bottom-up"])
def test_a_click_folds_a_crate_as_the_option_does(show, direction):
    page = show(examples.shop())
    options = ["--bottom-up"] * (direction == "Bottom-up")
    page.click("#controls button", direction)
    assert whole_tree(page) == json_tree(*options)
    page.click(".chip .name", "db")
    assert whole_tree(page) == json_tree("--collapse-crates=db", *options) != json_tree(*options)
    page.click(".chip .name", "json")
    assert whole_tree(page) == json_tree("--collapse-crates=db,json", *options)
    page.click("#expand-all")
    assert whole_tree(page) == json_tree(*options)


def test_options_choose_what_it_opens_with(show):
    options = ["--collapse-crates=db", "--bottom-up", "--cost=allocations"]
    page = show(examples.shop(), *options)
    assert page.texts("#controls [aria-pressed=true]") == ["Calls", "Bottom-up", "Functions"]
    assert (1, "shop::fill", 34) in page.boxes()
    page.click(".chip .name", "db")
    assert (1, "db::grow", 34) in page.boxes()
    assert show("--depth=2", "--threshold=30").boxes() == [
        (0, "total", 29500), (1, "main", 29500), (2, "shop::fill", 23000), (2, "[other]", 6500),
        (3, "[other]", 23000)]


def test_rayon_opens_on_the_users_code_and_folds_as_the_options_do(show):
    recording = examples.recorded("rayon", 0.03)
    page = show(recording, "--cost=allocations")
    names = {name for _, name, _ in page.boxes()}
    assert {"wordcount::make_document", "wordcount::count_words"} <= names
    assert not any("rayon_core" in name or name == "recursion" for name in names)
    page.click("#expand-all")
    assert any("rayon_core" in name for _, name, _ in page.boxes())
    page.click(".chip .name", "rayon")
    page.click(".chip .name", "std")
    assert whole_tree(page) == json_tree(recording, "--collapse-crates=rayon,std")


def test_a_moment_shows_what_was_live_then(show):
    page = show(examples.shop())
    for share, time in ((0.45, "100 ms"), (0.85, "300 ms")):
        page.click("#chart", share=share)
        then = support.report("--at", time.replace(" ", ""))
        assert page.text("#sites h2") == f"Live at {time}: top sites"
        sites = [(site["name"], site["leaked_bytes"]) for site in then["sites"]["leaked_bytes"]]
        assert page.sites() == sites
        page.click("#controls button", "Bottom-up")
        assert [box[1:] for box in page.boxes() if box[0] == 1] == sites
        page.click("#controls button", "Top-down")
        assert page.boxes()[0] == (0, "total", then["totals"]["leaked_bytes"])
    page.click("#back")
    assert page.boxes()[0] == (0, "total", 29500)


def test_a_quiet_spell_has_moments_of_its_own(show):
    program = support.build(support.SOURCE / "contrib/bench/workloads/held_blocks.c")
    support.trace(program, 1000, 1000, 3)
    page = show()
    page.click("#chart", share=0.4)
    assert page.text("#sites h2").startswith("Live at") and page.sites()[0][1] == 1000 * 1000


def test_the_tree_sorts(show):
    def outermost():
        return [(row["name"], row["place"]) for row in page.rows("#tree") if row["depth"] == 1]

    page = show(examples.shop())
    page.click("#tab-tree")
    fill, load = ("main", "shop.cpp:11"), ("main", "shop.cpp:10")
    serve = ("shop::serve", "shop.cpp:40")
    assert outermost() == [fill, load, serve]
    page.click("#tree th button", "Calls")
    assert outermost() == [serve, fill, load]
    page.click("#tree th button", "Calls")
    assert outermost() == [load, fill, serve]


def test_callers_and_callees_count_a_recursive_stack_once(show):
    def listed(table):
        return {row["name"]: row["peak_bytes"] for row in page.rows(table)}

    page = show(examples.shop())
    page.click("#sites .name", "json::value")
    page.click("#chosen-site button")
    assert page.figures("#chosen-function") == [6000, 6000]
    assert listed("#callers") == listed("#callees") == {"json::parse": 6000}
    page.click("#callers .name", "json::parse")
    assert page.figures("#chosen-function") == [6000, 0]
    assert listed("#callers") == {"shop::load": 6000, "json::value": 6000}
    page.click("#functions .name", "main")
    assert listed("#callees") == {"shop::fill": 23000, "shop::load": 6500}


def test_threads_and_sizes(show):
    page, report = show(examples.shop()), support.report()
    page.click("#tab-threads")
    assert [[row[key] for key in COLUMNS] for row in page.rows("#threads")] == \
        [[thread[key] for key in COLUMNS] for thread in report["threads"]]
    page.click("#threads .code", "2 clerk")
    assert page.texts(".creation .name") == ["shop::hire", "main"]
    page.click("#tab-sizes")
    assert [(row["name"].split()[-1], row["allocations"], row["allocated_bytes"])
            for row in page.rows("#sizes")] == \
        [(f"{bucket['max_size']:,}", bucket["allocations"], bucket["allocated_bytes"])
         for bucket in report["histogram"]]


def test_memory_stacks_and_mappings_are_the_json_reports(show):
    recording = examples.recorded("rayon", 0.03)
    report = support.report(recording, "--memory", "--top=20")
    page, memory = show(recording, "--memory"), report["memory"]
    keys = ["name", "reserved_bytes", "accessible_bytes", "resident_bytes"]
    rows = [part for row in memory["rows"] for part in [row, *row["parts"]]]
    rows.append(memory | {"name": "total, as the kernel counts"})
    assert [[row[key] for key in keys] for row in page.rows("#memory")] == \
        [[row[key] for key in keys] for row in rows]
    assert memory["findings"][0][1:40] in page.text("#findings")
    assert "MALLOC_ARENA_MAX" in page.text("#panel")
    assert page.texts(".strip .title") == ["Resident (RSS)", "Mapped address space"]

    page.click("#tab-threads")
    for column, key in ((3, "stack_size_bytes"), (4, "stack_used_bytes")):
        assert sorted(page.figures(f"#threads td:nth-child({column})")) == \
            sorted(thread[key] for thread in report["threads"] if thread[key])

    mapped = support.report(recording, "--pages-as-heap")["totals"]["peak_bytes"]
    assert 2e8 < int(page.find(".strip.mapped").get_attribute("data-most")) <= mapped
    page = show(recording, "--pages-as-heap")
    assert page.texts(".tile .label")[0] == "Peak mapped" and page.boxes()[0][2] == mapped


def test_a_diff_is_red_where_it_grew_and_blue_where_it_shrank(show):
    def red_less_blue(amount):
        box = page.find(f".box[data-amount='{amount}']")
        colour = box.value_of_css_property("background-color")
        red, _, blue = (float(part) for part in colour.strip("rgba()").split(",")[:3])
        return red - blue

    arguments = [examples.shop(tables=2, rows=130), "--diff", examples.shop("base"), "--lines"]
    page = show(*arguments)
    assert page.texts("#totals .value")[:2] == ["0 B", "+98"]
    assert red_less_blue(10000) > 50 and red_less_blue(-10000) < -50
    assert whole_tree(page) == json_tree(*arguments)


def test_the_keyboard_is_enough(show):
    def tab_to(selector):
        for _ in range(80):
            page.press(Keys.TAB)
            if page.run("return document.activeElement.matches(arguments[0])", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    page = show(examples.shop())
    tab_to("#chart")
    page.press(Keys.LEFT)
    assert page.boxes()[0] == (0, "total", 6500)
    page.press(Keys.ESCAPE)
    tab_to("#flame")
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert page.find("#tooltip").text.startswith("shop::load")
    page.press(Keys.ENTER)
    assert (2, "shop::fill", 23000) not in page.boxes()
    page.press(Keys.ESCAPE)
    assert (2, "shop::fill", 23000) in page.boxes()
    tab_to("#tab-flame")
    page.press(Keys.RIGHT)
    tab_to("#tree tr")
    page.press(Keys.DOWN, Keys.LEFT, Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert page.text("#chosen-function .full-name") == "shop::load"


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_both_themes_fit_a_laptop(show, theme):
    def is_dark():
        colour = page.find("body").value_of_css_property("background-color")
        return int(colour.strip("rgba()").split(",")[0]) < 128

    page = show(examples.recorded("rayon", 0.03), theme=theme, size=(1280, 720))
    assert is_dark() == (theme == "dark")
    assert page.run("return arguments[0].getBoundingClientRect().bottom", page.find("#chart")) < 720
    page.click("#expand-all")
    for tab in page.texts("#tabs button"):
        page.click("#tabs button", tab)
        assert page.run("return document.documentElement.scrollWidth") <= 1280
    page.click("#theme")
    assert is_dark() != (theme == "dark")
