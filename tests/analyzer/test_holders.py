"""--holders: the roots that keep blocks reachable, and the sites below them."""
import re

from lib import support
from lib.recording_builder import Holder, RecordingBuilder


def at(function, line=1, caller="main@app.c:5"):
    return f"{caller};{function}@app.c:{line}"


def save(*holders, path="out.zst"):
    recording = RecordingBuilder()
    recording.allocate("main", 1)
    recording.scan(holders=holders)
    recording.lines += ["#thread 2 4d3 1 0", "#thread-name 2 worker"]
    return recording.save(path)


def retained(*arguments):
    return [(holder["root"], holder["retained_bytes"])
            for holder in support.report("--holders", *arguments)["holders"]]


def chain(*arguments):
    return [(row["parent"], row["name"], row["bytes"], row["own_bytes"])
            for row in support.report("--holders", *arguments)["holders"][0]["chain"]]


def test_each_kind_of_root_is_named_and_the_largest_is_first():
    def tree(size):
        return {at("fill"): (size, 1)}

    save(Holder("", tree(200), "stack", thread=2), Holder("app::cache", tree(900)),
         Holder("", tree(100), "tls", thread=1), Holder("", tree(50), "tls"),
         Holder("", tree(400), "mapping", stack=at("new_arena", 7)),
         Holder("/dev/zero", tree(30), "mapping"), Holder("the loader", tree(20), "other"),
         Holder("app::cache", tree(5000), shared=1))
    expected = [("app::cache", 900), ("mapping made by new_arena (app.c:7)", 400),
                ("stack of thread 2 (worker)", 200),
                ("thread-local storage of thread 1 (main)", 100),
                ("thread-local storage of an unknown or ended thread", 50),
                ("mapping /dev/zero", 30), ("the loader", 20)]
    assert retained() == expected
    [shared] = support.report("--holders")["shared"]
    assert (shared["root"], shared["shared_bytes"]) == ("app::cache", 5000)
    common, own = support.analyze("--holders", "--top=7").split("Holders: 1.70 kB")
    assert all(root in own for root, _ in expected) and "Shared: 5.00 kB" in common
    assert "holders" not in support.report()


def test_stacks_of_one_site_merge_and_a_repeated_site_collapses():
    value = {at("value"): (1000, 1)}
    save(Holder("tree", {
        at("node"): (10, 1, {at("node", caller="other"): (20, 2, {
            at("edge"): (100, 1, {at("node"): (40, 4, value)})})}),
        at("node", caller="third") + ";xmalloc": (80, 8, value)}))
    assert chain() == [(None, "node", 2250, 150), (0, "value", 2000, 2000), (0, "edge", 100, 100)]
    assert chain("--depth=1") == chain()[:1] and chain("--threshold=10") == chain()[:2]


def test_many_roots_and_sites_fit_a_screen_and_still_add_up():
    parts = {at(f"part{i}"): (10 * i, 1) for i in range(40)}
    save(*(Holder(f"table{i}", {at("table"): (0, 1, parts)}) for i in range(100)))
    text = support.analyze("--holders", "--width=80")
    assert len(text.splitlines()) < 45 and max(map(len, text.splitlines())) <= 80
    assert re.search(r"718 kB +92% +3,772 +92 other roots", text)
    assert "97 other roots" in support.analyze("--holders", "--top=3")
    assert len(retained()) == 100 and len(retained("--top=3")) == 3


def test_the_change_between_two_scans_or_two_runs():
    def holders(entries):
        return [Holder("config", {at("load"): (5000, 1)}),
                Holder("cache", {at("table"): (64, 1, {at("entry"): (100 * entries, entries)})})]

    recording = RecordingBuilder()
    recording.allocate("main", 1)
    for entries in (2, 5, 9):
        recording.tick(10 * entries)
        recording.scan(holders=holders(entries), cause="request")
    recording.save()
    assert retained("--at=scan#2") == [("config", 5000), ("cache", 564)]
    assert retained("--from=scan#1", "--to=50ms") == [("cache", 300)]
    assert chain("--from=20ms") == [(None, "table", 700, 0), (0, "entry", 700, 700)]
    text = support.analyze("--holders", "--from=scan")
    assert re.search(r"\+700 B +\+7 +cache", text) and "config" not in text
    assert "before: on request (0.020 s)" in text and "after: on request (0.090 s)" in text
    assert retained(f"--diff={save(*holders(10), path='old.zst')}") == [("cache", -100)]
    assert "No holder has changed" in support.analyze("--holders", "--diff=out.zst")
    assert retained("out.zst", "old.zst") == [("config", 10000), ("cache", 2028)]


def test_a_name_stays_text():
    save(Holder('a"\x1b[2J%s\udcff', {at("fill"): (1, 1)}))
    assert retained() == [('a"\\x1b[2J%s\\xff', 1)] and "\x1b" not in support.analyze("--holders")
