"""What the page looks like: names that stay in view, and colours that mean one thing."""
import pytest

import example_recordings as examples
from lib import support
from lib.recording_builder import leaks

pytest_plugins = ["browser"]


def widths(page, selector):
    """For each element, the pixels that it has and those that its text needs."""
    return page.run("""return [...document.querySelectorAll(arguments[0])].map(
        (element) => [element.clientWidth, element.scrollWidth])""", selector)


def colours(page, selector):
    """Maps each name to the colour of its swatch."""
    return dict(page.run("""return [...document.querySelectorAll(arguments[0])].map((frame) =>
        [frame.textContent, getComputedStyle(frame.querySelector('.swatch')).backgroundColor])""",
                         selector))


@pytest.mark.parametrize("width", [600, 960, 1440])
def test_figures_give_way_before_the_names_of_a_deep_tree(show, width):
    builder = examples.ExampleBuilder()
    levels = [f"compiler::frontend::Analysis::instantiateLevel{n}@{n}" for n in range(1, 40)]
    for depth in range(len(levels)):
        builder.allocate(10**7, " ".join(levels[:depth] + ["compiler::aside"]), 3)
        builder.allocate(10**8, " ".join(levels))
    page = show(builder.save(), "--tree", size=(width, 800))
    names = widths(page, "#tree .name")
    assert len(names) > 60 and all(has >= min(needs, 120) for has, needs in names)
    assert all(has == needs for has, needs in widths(page, "#tree .end, #panel"))
    assert page.find("#tree td.chosen").is_displayed()
    hidden = page.texts("#tree th[hidden]")
    assert ("Leaked" in hidden) == (width < 1440)
    assert page.texts("#tree caption") == \
        [f"Hidden to make room: {', '.join(hidden)}."] * bool(hidden)
    page.click("#controls button", "Leaked")
    assert page.find("#tree td[data-cost=leaked_bytes]").is_displayed()


@pytest.mark.parametrize("width", [600, 960])
def test_no_tab_is_wider_than_the_window(show, width):
    page = show(examples.recorded("rayon", 0.03), size=(width, 800))
    page.click("#expand-all")
    for tab in page.texts("#tabs button"):
        page.click("#tabs button", tab)
        for part in ("html", "#panel", ".tile", ".share"):
            assert [pair for pair in widths(page, part) if pair[0] < pair[1]] == [], (tab, part)


@pytest.mark.parametrize("options", [[], ["--cost=allocations"], ["--from=loaded"],
                                     ["--diff", "base"]])
def test_a_site_has_one_colour_in_the_timeline_its_legend_and_the_list(show, options):
    examples.shop("base", tables=1, rows=300)
    page = show(examples.shop(), *options)
    legend = colours(page, "#legend .frame")
    bands = page.run("""return [...document.querySelectorAll('.band')].reverse().map(
        (band) => getComputedStyle(band).fill)""")
    assert list(legend.values()) == bands[:len(legend)] and len(set(bands)) == len(bands)
    listed = colours(page, "#sites li > div > .frame")
    assert "db::growshop.cpp:80" in set(listed) & set(legend)
    assert listed == {name: legend.get(name, bands[-1]) for name in listed}


def test_a_long_path_keeps_its_files_name_and_has_a_tooltip(show, tmp_path):
    directory = tmp_path.joinpath(*["a-directory-with-a-long-name"] * 6)
    directory.mkdir(parents=True)
    source = support.SOURCE / "contrib/bench/workloads/held_blocks.c"
    program = support.build(source, output=directory / "holder")
    support.trace(program, 1000, 1000, 1)
    page = show("--memory", size=(600, 800))
    for place in ("h1", "#memory"):
        path = f"{place} .path[title^='{program}']"
        (has, needs), (name_has, name_needs) = widths(page, f"{path} > *")
        assert has < needs and name_has >= name_needs - 1
        assert page.text(f"{path} .name").startswith("holder")

    file = f"/src/{'long_' * 30}name.c"
    leaks({f"main;work@{file}:1234": 100})
    page = show(size=(600, 800))
    assert page.find("#sites .end").text == ".c:1234"
    assert f"{file}:1234" in page.hover("#sites .end")


def test_a_program_and_its_namespace_get_different_chips(show):
    leaks({"main;app::work": 100})
    assert sorted(show().texts(".chip .name")) == ["app", "rest of app"]
