"""The standalone flame graph, read as XML."""
import collections
import os
from xml.etree import ElementTree

import pytest

import example_recordings as examples
from lib import support

Box = collections.namedtuple("Box", "depth amount tooltip left width fill")


def draw(*arguments):
    """The picture's lines of text, and its boxes."""
    support.analyze(*arguments, "-o", "flame.svg")
    picture = ElementTree.parse("flame.svg").getroot()
    assert {element.tag.split("}")[1] for element in picture.iter()} <= \
        {"svg", "style", "g", "title", "rect", "text"}
    boxes = [Box(int(group.get("data-depth")), int(group.get("data-amount")),
                 group[0].text.splitlines(), float(group[1].get("x")),
                 float(group[1].get("width")), bytes.fromhex(group[1].get("fill")[1:]))
             for group in picture.findall("{*}g")]
    return [text.text for text in picture.findall("{*}text")], boxes


@pytest.mark.parametrize("options", [[], ["--bottom-up"], ["--collapse-crates=db"]])
@pytest.mark.parametrize("cost, key", [("peak", "peak_bytes"), ("allocations", "allocations")])
def test_boxes_are_the_json_reports_nodes(cost, key, options):
    _, boxes = draw(examples.shop(), f"--cost={cost}", "--lines", *options)
    nodes = support.report("--threshold=0", *options)["tree"]
    assert sorted((box.depth, box.tooltip[0], box.amount) for box in boxes) == \
        sorted((node["depth"], node["name"], node[key]) for node in nodes if node[key])
    for box in boxes:
        assert box.width == pytest.approx(boxes[0].width * box.amount / boxes[0].amount, abs=1)


def test_lines_merge_and_crates_have_colours():
    heading, boxes = draw(examples.shop())
    assert heading[:2] == ["Peak: 29.5 kB, from callers to callees", "./shop --busy"]
    fill, load = (box for box in boxes if box.depth == 2)
    assert fill.tooltip == ["shop::fill", "/src/shop.cpp:30 and other lines", "23.0 kB (78.0%)"]
    assert load.left == pytest.approx(fill.left + fill.width, abs=1)
    brightest = {box.tooltip[0]: box.fill.index(max(box.fill)) for box in boxes}
    assert brightest["db::insert"] == brightest["db::grow"] != brightest["json::parse"]


def test_a_diff_is_red_where_it_grew_and_blue_where_it_shrank():
    _, boxes = draw(examples.shop(tables=2, rows=130), "--diff", examples.shop("base"), "--lines")
    assert {(box.amount, box.fill[0] > box.fill[2]) for box in boxes if box.amount} == \
        {(10000, True), (-10000, False)}


def test_hostile_text_stays_text():
    heading, boxes = draw(examples.hostile())
    names = list(examples.HOSTILE.values())
    assert heading[1] == " ".join(names)
    assert [box.tooltip[:2] for box in boxes[2:]] == [[name, f"{name}:1"] for name in names]
    assert {f"warning: {name}" for name in names} <= set(heading)

    builder = examples.ExampleBuilder("not XML: \uffff".encode())
    builder.allocate(1, [("é" * 1000).encode()])
    heading, boxes = draw(builder.save())
    assert heading[1] == "not XML: \\xef\\xbf\\xbf" and boxes[1].tooltip[0].endswith("éé…")


def test_size_is_bounded_and_levels_add_up():
    _, boxes = draw(examples.sprawling(3000, 10_000), "--threshold=0", "--full-names")
    assert os.path.getsize("flame.svg") < 5e6 and any(box.tooltip[0] == "[other]" for box in boxes)
    for depth in (1, 2):
        assert sum(box.amount for box in boxes if box.depth == depth) == boxes[0].amount


def test_no_allocations():
    heading, boxes = draw(examples.ExampleBuilder().save())
    assert heading[0].startswith("Peak: 0 B")
    assert [box.tooltip for box in boxes] == [["total", "0 B"]]
