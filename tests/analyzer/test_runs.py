"""The processes of one run, on one clock."""
import shutil
from pathlib import Path

from lib import harness, support
from lib.recording_builder import RecordingBuilder, leaks, refusal

MB = 10**6


def process(path, start_ms, levels, run=1):
    """Saves a process whose heap has these sizes at these times. The last time is its end."""
    recording = RecordingBuilder(f"#process {start_ms + 1:x} host", f"#run {run:x}",
                                 f"#clock {(1000 + start_ms) * MB:x}")
    block = None
    for ms in range(0, max(levels) + 1, 10):
        if ms in levels and block:
            recording.release(block)
        if ms in levels:
            block = levels[ms] and recording.allocate(Path(path).stem, levels[ms])
        recording.tick(ms)
    return recording.save(path)


def test_children_that_overlap_give_the_simultaneous_peak_on_each_run():
    program = harness.program("analyzer/programs/overlapping_children.c")
    for _ in range(2):
        support.run(support.LAUNCHER, "--follow-children", program)
    shutil.copy("out.zst", "copy.zst")
    assert len(harness.recordings()) == 9
    for path in "out.zst", "out.old.zst":
        report = support.report("--with-children", "--by=process", path)
        assert report["totals"]["concurrent_peak_bytes"] == 100 * MB and not report["warnings"]
        assert report["totals"]["peak_bytes"] == 150 * MB
        parent, first, second, third = sorted(report["groups"], key=lambda row: row["start_ms"])
        assert (parent["path"], parent["start_ms"], parent["peak_bytes"]) == (path, 0, 0)
        assert third["start_ms"] >= second["start_ms"] + second["runtime_ms"] - 1
        assert first["name"] == str(program) and first["peak_rss_bytes"] > 0
    assert "simultaneous     100 MB" in support.analyze("--with-children")
    mixed = support.report("out.zst", "out.old.zst")
    assert "different runs" in mixed["warnings"][0]
    assert mixed["totals"]["concurrent_peak_bytes"] is None


def test_processes_that_live_together_need_not_peak_together():
    process("out.zst", 0, {0: 10, 100: 500, 200: 10, 900: 10})
    process("out.a.zst", 300, {0: 1, 100: 400, 200: 1, 300: 1})
    process("out.b.zst", 450, {0: 200, 100: 200})
    process("out.other.zst", 0, {0: 10**9, 900: 0}, run=2)
    Path("notes.zst").write_text("no recording")
    totals = support.report("--with-children")["totals"]
    assert (totals["peak_bytes"], totals["concurrent_peak_bytes"]) == (1100, 610)
    assert support.report("--with-children", "out.b.zst")["totals"] == totals
    support.analyze("--with-children", "--fail-if=concurrent-peak>610")
    support.analyze("--with-children", "--fail-if=concurrent-peak>609", status=3)
    for time, live in {"150ms": 500, "420ms": 410, "470ms": 610, "800ms": 10}.items():
        assert support.report("--with-children", "--at", time)["totals"]["leaked_bytes"] == live
    late = support.report("--with-children", "--from=440ms", "--to=470ms")
    assert [site["name"] for site in late["sites"]["leaked_bytes"]] == ["out.b"]


def test_two_runs_are_compared_with_their_children():
    for name, run, size in ("old", 1, 100), ("new", 2, 130):
        Path(name).mkdir()
        process(f"{name}/out.zst", 0, {0: 10, 500: 10}, run)
        process(f"{name}/out.child.zst", 100, {0: size, 100: size}, run)
    report = support.report("--with-children", "--diff=old/out.zst", "new/out.zst")
    assert report["totals"]["concurrent_peak_bytes"] == 30 and not report["warnings"]
    assert [site["name"] for site in report["sites"]["peak_bytes"]] == ["out.child"]


def test_what_cannot_have_children_is_refused():
    leaks({"main": 1})
    assert "does not name its run" in refusal("--with-children")
    assert "standard input" in refusal("--with-children", "-")
    assert "give its time" in refusal("--with-children", "--at=warm", status=2)
    assert "one recording" in refusal("--with-children", "--memory", status=2)
