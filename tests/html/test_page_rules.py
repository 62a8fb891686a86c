"""The page's script repeats two things that the analyzer does in C: units, and folding stacks."""
import os
import random
from pathlib import Path

import pytest

import example_recordings as examples
import random_recordings
from lib import support
from lib.recording_builder import leaks
from page_figures import COLUMNS, COSTS, address, json_tree, whole_tree

pytest_plugins = ["browser"]

BUILD = Path(os.environ.get("HT_BUILD_DIR", support.SOURCE / "build"))
WEEK_MS = 7 * 24 * 3600 * 1000


def spelled_in_c(pairs):
    table = "".join(f"{value} {whole}\n" for value, whole in pairs)
    lines = support.run(BUILD / "tests/html/print_figures", input=table).stdout.splitlines()
    return [line.split("\t") for line in lines]


def test_units_are_spelled_as_in_the_text_reports(browser):
    chance = random.Random(1)
    edges = [1000, 9995, 99950, 600_000, 999_500, 3_600_000, 86_400_000, WEEK_MS, 10**15]
    ties = [1125, 1375, 10250, 100_500, 607_500, 7_650_000]
    values = [0, 1, *ties, *(edge + step for edge in edges for step in (-1, 0, 1)),
              *(chance.randrange(10**digits) for digits in range(1, 16) for _ in range(40))]
    pairs = [(sign * value, 10**6) for value in values for sign in (1, -1)]
    pairs += [(part, whole) for whole in (0, 8, 200, 1000, -8) for part in range(-2, 1002)]
    source = (support.SOURCE / "analyzer/report/html/script/figures.js").read_text()
    in_script = browser.driver.execute_script(source.replace("export ", "") + """
        return arguments[0].map(([value, whole]) => [
            formatBytes(value), formatCount(value), formatTime(value), formatShare(value, whole)]);
        """, pairs)
    assert dict(zip(pairs, in_script)) == dict(zip(pairs, spelled_in_c(pairs)))


def test_long_times_have_two_units():
    rows = spelled_in_c([(ms, 1) for ms in (999, 1230, 599_000, 750_999, -7_200_000, WEEK_MS)])
    assert [row[2] for row in rows] == \
        ["999 ms", "1.23 s", "599.00 s", "12 min 30 s", "-2 h", "7 d"]


def assert_clicks_fold_as_the_option_does(show, stacks, crates, direction):
    builder = examples.ExampleBuilder()
    for number, stack in enumerate(stacks, 1):
        builder.allocate(1000 * number, stack)
    page = show(builder.save(), "--collapse-crates=app")
    page.click("#expand-all")
    page.click("#controls button", direction)
    if page.all("[data-key='more crates']"):
        page.click("[data-key='more crates']")
    for crate in crates:
        page.click(".chip .name", crate)
    options = ["--bottom-up"] * (direction == "Bottom-up")
    assert whole_tree(page) == json_tree("--collapse-crates=" + ",".join(crates), *options)


@pytest.mark.parametrize("direction", ["Top-down", "Bottom-up"])
def test_a_label_lists_at_most_eight_crates(show, direction):
    crates = [f"lib{letter}" for letter in "kjihgfedcba"]
    run = " ".join(f"{crate}::call" for crate in crates)
    assert_clicks_fold_as_the_option_does(show, [f"main {run} app::work"], crates, direction)


@pytest.mark.parametrize("direction", ["Top-down", "Bottom-up"])
def test_crossbeam_folds_into_rayon_only_where_rayon_called_it(show, direction):
    stacks = ["main rayon::join crossbeam_deque::steal app::direct",
              "main rayon::join std::call crossbeam_deque::steal app::through_std",
              "main rayon::join json::parse crossbeam_deque::steal app::through_json",
              "main crossbeam_deque::steal rayon::join app::calls_rayon"]
    assert_clicks_fold_as_the_option_does(show, stacks, ["rayon", "json"], direction)


def test_inferred_files_are_marked_and_unknown_frames_fold_between_them(show):
    main, pool, work = (f"app+0x{offset}@crates/{crate}/src/{crate}.rs?"
                        for offset, crate in enumerate(["cli", "pool", "work"], 1))
    leaks({f"{main};{pool};app+0x7;{pool.replace('0x2', '0x4')};{work}": 5000,
           f"{main};{pool};app+0x8;{work}": 3000})
    page = show("out.zst")
    assert page.texts(".place")[0] == "work/src/work.rs?"
    page.click(".chip .name", "pool")
    assert whole_tree(page) == json_tree("--collapse-crates=pool")


def folded_stacks(cost, *options):
    """Maps each stack of functions, with its recursion, to its cost."""
    name = cost if cost == "temporary_bytes" else cost.removesuffix("_bytes")
    return support.folded(*options, cost=name.replace("_", "-"))


@pytest.mark.parametrize("seed", range(int(os.environ.get("HT_SEEDS", 10))))
def test_random_views_have_the_figures_of_the_json_report(show, seed):
    chance = random.Random(seed)
    recording = [random_recordings.random_recording(chance)]
    recording += ["--diff", random_recordings.random_recording(random.Random(seed - 1), "base")] \
        * (seed % 5 == 4)
    recording += chance.choice([[], [], ["--expand-recursion"], ["--alloc-fn=util::grow"]])
    page = show(*recording, size=(4000, 800))
    for _ in range(4):
        crates = chance.sample(random_recordings.CRATES, chance.randrange(6))
        direction = chance.choice(["top-down", "bottom-up"])
        cost = chance.choice([*COSTS.values(), "unreachable_bytes"])
        page.go(address(tab="tree", collapse=" ".join(crates), direction=direction, cost=cost))
        options = recording + ["--collapse-crates=" + ",".join(crates)] * bool(crates)
        keys = [*{*COLUMNS, "unreachable_bytes", cost}]
        expected = json_tree(*options, *["--bottom-up"] * (direction == "bottom-up"), keys=keys)
        assert whole_tree(page, keys) == expected, page.view()

        page.run("document.getElementById('tab-calls').click()")
        stacks = folded_stacks(cost, *options, "--expand-recursion")
        for row in page.rows("#functions"):
            assert row[cost] == sum(amount for stack, amount in stacks.items()
                                    if row["name"] in map(function_of, stack)), page.view()


def function_of(folded_frame):
    return folded_frame.split(" ")[0]


def test_the_options_on_crates_open_as_the_json_report_folds(show):
    random_recordings.random_recording(random.Random(3))
    for options in (["--expand-crates=app"], ["--expand-crates=rayon,json"],
                    ["--collapse-crates=rayon_core,tokio_core,alloc"],
                    ["--collapse-crates=rayon", "--expand-crates=crossbeam_deque"]):
        for direction in ([], ["--bottom-up"]):
            page = show(*options, *direction, size=(4000, 800))
            assert whole_tree(page) == json_tree(*options, *direction), options
