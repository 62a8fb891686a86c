"""Builds and judges the programs in cases/, each of which breaks some heap tracer.

The first lines of each give its build commands and the figures that its recording must have.
"""
import re
import shlex

from lib import support
from lib.harness import finished

DIRECTORY = support.TESTS / "lib/cases"


def build(case, toolchain="", linked=()):
    """The toolchain is a prefix for the compilers' names, such as `aarch64-linux-gnu-`.

    The last command builds the program, and gets the words of `linked` as well.
    """
    commands = re.findall(r"^// build: (.*)", case.read_text(), re.M)
    commands[-1] += " " + shlex.join(map(str, linked))
    for command in commands:
        command = re.sub(r"\b(gcc|g\+\+) ", rf"{toolchain}\1 -I{shlex.quote(str(support.SOURCE))} ",
                         command)
        support.run("sh", "-c", command, env={"SOURCE": case, "FLAGS": "-O2 -g -D_GNU_SOURCE"})


def judge(case, *arguments, **settings):
    text = case.read_text()
    calls, size = map(int, re.search(r"^// expect: (\d+) calls of (\d+)", text, re.M).groups())
    live = re.search(r"^// live at exit: (\d+)", text, re.M)
    assert support.trace(f"./{case.stem}", *arguments, env=settings).stdout == "ok\n"
    recording = finished()
    assert recording.calls() == calls
    assert {recording.infos[info][0] for info in recording.infos_in("marked_site")} == {size}
    assert recording.live_blocks() == (int(live[1]) if live else 0)
    return recording
