"""Finding one's way in the page: the address, the history, the zoom and the search."""
import pytest
from selenium.webdriver import Keys

import example_recordings as examples
from page_figures import address

pytest_plugins = ["browser"]


def all_that_is_chosen(page):
    return (page.texts("[aria-pressed=true], [aria-selected=true], .chip[aria-expanded=false]"),
            page.find("#search").get_property("value"), page.text("#sites"), page.text("#panel"))


def zoomed_path(page):
    """The names of the boxes down to the zoomed one."""
    return page.texts(".box .name")[:len(page.all(".box.ancestor")) + 1]


def test_reload_back_and_a_copied_address_keep_the_view(show):
    page = show(examples.shop())
    steps = [lambda: page.click(".tile .label", "Allocated"),
             lambda: page.click(".chip .name", "json"),
             lambda: page.click(".box .name", "shop::load"),
             lambda: page.click("#controls button", "Lines"),
             lambda: page.press("/", "shop.cpp:21"),
             lambda: page.click("#chart", share=0.35),
             lambda: page.click("#controls button", "Bottom-up"),
             lambda: page.click("#tab-tree"),
             lambda: page.click("#tree .name", "shop::load"),
             lambda: page.click("#sites .name", "shop::load")]
    views = [(page.view(), all_that_is_chosen(page))]
    for step in steps:
        step()
        assert all_that_is_chosen(page) != views[-1][1]
        views.append((page.view(), all_that_is_chosen(page)))
    page.reload()
    assert all_that_is_chosen(page) == views[-1][1]
    for view in reversed(views[:-1]):
        page.go(-1)
        assert (page.view(), all_that_is_chosen(page)) == view
    page.go(1)
    assert all_that_is_chosen(page) == views[1][1]
    for view, chosen in views:
        assert all_that_is_chosen(page.open("report.html", view=view)) == chosen


def test_an_address_also_fits_the_page_of_a_later_run(show):
    page = show(examples.shop())
    page.click(".box .name", "db::insert")
    view = page.view()
    builder = examples.ExampleBuilder()
    builder.allocate(9000, "main@9 shop::greet@5")
    builder.allocate(700, "main@11 shop::fill@33 db::insert@72")
    assert zoomed_path(show(builder.save(), view=view))[-1] == "db::insert"


def test_text_from_the_address_stays_text(show):
    page = show(examples.shop())
    opening = page.boxes()
    for text in [*examples.HOSTILE.values(), "__proto__", "[", "-1", "[db]-[db]"]:
        names = "tab cost direction boxes collapse search function site zoom".split()
        page.go(address(**dict.fromkeys(names, text)))
        assert page.find("#search").get_property("value") == text
        assert page.boxes() == opening and page.texts("[aria-selected=true]") == ["Flame graph"]
    assert page.open("report.html", view="#%=%&zoom=%E0%A4%A&&=").boxes() == opening
    assert not page.all("img") and len(page.all("script")) == 2


def test_the_zoom_outlives_lines_and_crates(show):
    page = show(examples.shop())
    page.click(".box .name", "db::insert")
    page.click("#controls button", "Lines")
    assert zoomed_path(page) == ["total", "main:11", "shop::fill:30", "db::insert:70"]
    page.click("#controls button", "Functions")
    for crate, path in [("json", ["total", "main", "shop::fill", "db::insert"]),
                        ("shop", ["total", "main", "[shop]", "db::insert"]),
                        ("shop", ["total", "main", "shop::fill", "db::insert"]),
                        ("db", ["total", "main", "shop::fill"]),
                        ("db", ["total", "main", "shop::fill", "db::insert"])]:
        page.click(".chip .name", crate)
        assert zoomed_path(page) == path

    page.go(address(collapse="shop", direction="bottom-up"))
    page.click(".box[data-amount='23000'] .name", "[shop]")
    page.click("#expand-all")
    assert zoomed_path(page) == ["total", "db::grow", "db::insert", "shop::fill"]


def needles():
    """Three matches, which are too small for a box of their own, and some near misses."""
    builder = examples.ExampleBuilder()
    builder.allocate(10**7, "main@1 app::haystack@220")
    for size, stack in [(30, "app::left@3 app::needle@22"), (500, "app::right@4 app::needle@23"),
                        (7, "app::needle@22"), (90, "lib::hidden@5 app::other@6")]:
        builder.allocate(size, f"main@2 {stack}")
    builder.allocate(64, "main@2 app::brief@7 app::briefer@8")
    builder.release(64, "main@2 app::brief@7 app::briefer@8")
    builder.allocate(100, "main@1 app::haystack@220")
    return builder.save()


def test_search_finds_lines_and_says_why_it_finds_nothing(show):
    def search(text):
        page.go(address(search=text, collapse="lib"))
        return page.text("#found")

    page = show(needles())
    assert search("shop.cpp:22") == search("SRC/shop.cpp:22") == "Found on 2 paths: 37 B (<1%)"
    assert search("needle") == "Found on 3 paths: 537 B (<1%)"
    assert search("shop.cpp:9") == search("thimble") == "Nothing found in any stack that allocates"
    for text, reason, remedy in [("hidden", "Found only in collapsed crates", "Expand lib"),
                                 ("briefer", "Found, but with nothing under “Peak”", "Show Calls")]:
        assert search(text).startswith(reason)
        page.click("#found button", remedy)
        assert page.text("#found").startswith("Found on 1 path")


@pytest.mark.parametrize("options", [[], ["--threshold=5"], ["--bottom-up", "--lines"]])
def test_enter_steps_through_the_flame_graphs_matches_from_the_largest(show, options):
    page = show(needles(), *options)
    page.press("/", "shop.cpp:22" if "--lines" in options else "needle")
    amounts = [30, 7] if "--lines" in options else [500, 30, 7]
    amounts = [37] if "--bottom-up" in options else amounts
    for amount in amounts + amounts[:1]:
        page.press(Keys.ENTER)
        cursor = page.find("#flame:focus .cursor.match")
        assert cursor.get_attribute("data-amount") == str(amount) and "needle" in cursor.text
        assert cursor.size["width"] > 200
    page.press_with_shift(Keys.ENTER)
    assert page.find(".cursor").get_attribute("data-amount") == str(amounts[-1])
    page.press(Keys.UP)
    assert "needle" not in page.text(".cursor")


def test_enter_steps_through_the_rows_of_the_tree_and_through_functions(show):
    page = show(needles(), "--tree")
    page.press("/", "needle")
    for amount in (500, 30, 7, 500):
        page.press(Keys.ENTER)
        assert page.figures("tr.match:focus [data-cost=peak_bytes]") == [amount]
    page.press(Keys.UP)
    assert page.text("tr:focus .name") == "app::right"

    page.go(address(tab="calls", search="app::"))
    page.press("/")
    for name in ("app::haystack", "app::needle", "app::right"):
        page.press(Keys.ENTER)
        assert page.text("#chosen-function .full-name") == name
