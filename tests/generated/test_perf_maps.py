"""Generated code is named from /tmp/perf-PID.map, if that file can be trusted."""
import os
from pathlib import Path

import pytest

from lib import harness, support

HERE = Path(__file__).parent
ADVICE = "have the program write a perf map"


def trace_and_remove_map(*command):
    Path(support.trace(*command).stdout.strip()).unlink(missing_ok=True)


def generated_frame(before, after=""):
    trace_and_remove_map(harness.program("generated/generated_code.c"), before, after)
    [node] = [node for node in support.report("--tree", "--cost=leaked")["tree"][1:]
              if node["leaked_bytes"] == 6000 and node["module"] is None]
    return node


def writing(*lines):
    Path("lines").write_bytes(b"".join(lines))
    return 'sed "s/CODE/$CODE/" lines >"$MAP"'


@pytest.mark.parametrize("line, name, file, number", [
    (b"CODE 8 plain name\n", "plain name", None, 0),
    (b"0xCODE 0x8 void Shop.buy(int)\r\n", "void Shop.buy(int)", None, 0),
    (b"CODE 8 JS:*get size /my app/a.js:12:3\n", "get size", "/my app/a.js", 12),
    (b"CODE 8 LazyCompile:~ file:///a.mjs:7\n", "(anonymous)", "file:///a.mjs", 7),
    (b"CODE 8 py::Shop.buy:/app/shop.py\n", "Shop.buy", "/app/shop.py", 0),
    (b"CODE 8 bad\xff\x1b[2J\n", "bad\\xff\\x1b[2J", None, 0),
])
def test_a_line_names_the_frame(line, name, file, number):
    frame = generated_frame(writing(line))
    assert (frame["name"], frame["file"], frame["line"]) == (name, file, number)
    assert ADVICE not in support.analyze()
    support.run("heaptrack_print", "out.zst")


def test_the_last_sound_line_counts():
    junk = [b"\n", b"junk\n", b"CODE\n", b"CODE 0 empty\n", b"CODE ffffffffffffffff wraps\n",
            b"\0\0\0\n", b"1 1 " + b"x" * 200_000 + b" CODE 8 tail\n"]
    script = writing(b"CODE 8 old\n", *junk, b"CODE 8 new\n", *junk, b"CODE 8 unfinish")
    assert generated_frame(script)["name"] == "new"


def test_a_map_that_is_written_at_the_end():
    assert generated_frame("true", writing(b"CODE 8 late\n"))["name"] == "late"
    support.analyze("-o", "copy.zst")
    assert "late" in support.analyze("--tree", "copy.zst")


def test_a_trampoline_without_a_frame_pointer_has_callers():
    trace_and_remove_map(harness.program("generated/generated_code.c", "-DLIKE_PYTHON"),
                         writing(b"CODE b py::buy:shop.py\n"), "")
    assert support.folded(cost="leaked")[("main", "buy")] == 6000


UNTRUSTED = {
    "none": "rm $MAP",
    "stale": "touch -d yesterday $MAP",
    "link": "mv $MAP elsewhere && ln -s $PWD/elsewhere $MAP",
    "pipe": "rm $MAP && mkfifo $MAP",
    # Only root can give a file away.
    **({"another user's": f"chown {harness.NOBODY} $MAP"} if os.getuid() == 0 else {}),
}


@pytest.mark.parametrize("change", UNTRUSTED.values(), ids=UNTRUSTED)
def test_an_untrusted_file_is_not_read(change):
    frame = generated_frame(writing(b"CODE 8 planted\n") + " && " + change)
    assert frame["name"].startswith("0x")
    report = support.analyze()
    assert ADVICE in report and "debug" not in report


def top_callers():
    return [(caller["name"], caller["file"] and Path(caller["file"]).name, caller["line"])
            for caller in support.report()["sites"]["peak_bytes"][0]["callers"]]


@pytest.mark.parametrize("flags", [[], ["--interpreted-frames-native-stack"]])
def test_a_buffer_of_node_shows_its_function(flags):
    trace_and_remove_map("node", "--perf-basic-prof", *flags, HERE / "buffers.js")
    assert top_callers()[0] == ("makeBuffers", "buffers.js", 3)
    assert ADVICE not in support.analyze()


def test_node_without_a_map_gets_advice():
    trace_and_remove_map("node", HERE / "buffers.js")
    assert "--perf-basic-prof" in support.analyze()


def test_a_buffer_of_java_shows_its_method():
    support.run("javac", "-d", ".", HERE / "Buffers.java")
    trace_and_remove_map("java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
                         "-XX:+PreserveFramePointer", "-Xbatch", "Buffers")
    assert "Buffers.makeBuffer" in top_callers()[0][0]
