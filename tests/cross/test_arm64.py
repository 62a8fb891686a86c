"""An arm64 build under qemu-user: counts, order and names.

First run `tests/cross/build.sh arm64 build/cross/arm64`, or name its directory in HT_ARM64_DIR.
"""
import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from lib import attaching, case_runner, harness, support
from lib.harness import finished
from lib.recording import CUT

CROSS = Path(os.environ.get("HT_ARM64_DIR", support.BIN / "cross/arm64")).resolve()
QEMU = ["qemu-aarch64", "-L", CROSS / "root"]
GCC, GXX = "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++"

# Of the other three, one is x86-64 code, one calls exec, and one needs a single-threaded process.
CASES = ["after_main.c", "before_main.c", "close_fds.c", "cxx_exceptions.cpp", "dlclose_reuse.c",
         "dlopen_runpath.c", "entry_points.c", "fork_threads.c", "raw_exit.c", "realloc_race.c",
         "tiny_stack.c", "unwind_clash.cpp", "reap_children.c"]


@pytest.fixture(scope="module")
def tree():
    """A moved installation, whose writer is behind a script: the emulator cannot exec it."""
    tree = shutil.copytree(CROSS / "installed", harness.shared_directory() / "arm64", symlinks=True)
    writer = tree / "lib/heaptrace/heaptrace-writer"
    emulated = writer.rename(writer.with_suffix(".arm64"))
    writer.write_text(f"#!/bin/sh\nexec '{shutil.which(QEMU[0])}' -L '{QEMU[2]}' '{emulated}' "
                      '"$@"\n')
    writer.chmod(0o755)
    return tree


def traced(tree, *command):
    return [*QEMU, "-E", f"LD_PRELOAD={harness.shim_in(tree)}", *command]


def analyze(tree, *arguments):
    return support.run(*QEMU, tree / "bin/heaptrace-analyze", *arguments).stdout


def test_known_figures_and_both_analyzers(tree):
    program = support.build("lib/programs/known_figures.c", compiler=GCC)
    known = json.loads(support.run(*traced(tree, program)).stdout)
    report = json.loads(analyze(tree, "--format=json"))
    assert report["complete"] and report["warnings"] == []
    assert {name: report["totals"][name] for name in known} == known
    assert support.report()["totals"] == report["totals"]
    printed = support.run("heaptrack_print", "out.zst").stdout
    assert f"calls to allocation functions: {known['allocations']} " in printed


@pytest.mark.parametrize("mode", ["locked", "racing"])
def test_threads_are_in_order(tree, mode):
    program = support.build("lib/programs/threaded_ledger.c", compiler=GCC)
    ledger = support.run(*traced(tree, program, 1, 5000, mode)).stdout
    recording = finished(below="step")
    assert [recording.allocations, recording.allocated_bytes, recording.peak_bytes,
            recording.live_bytes] == [int(figure) for figure in ledger.split()]


@pytest.mark.parametrize("flags", ["-O0", "-O2 -fomit-frame-pointer"])
def test_names_lines_and_inlined_frames(tree, flags):
    program = support.build("cross/named_frames.cpp", *flags.split(), compiler=GXX)
    support.run(*traced(tree, program))
    recording = finished()
    info, = (info for info in recording.allocated if recording.infos[info][0] == 4099)
    source = (support.TESTS / "cross/named_frames.cpp").read_text().splitlines()
    frames = [frame for frame in recording.stack(info) if frame[1].endswith("named_frames.cpp")]
    assert [name.split("(")[0] for name, _, _ in frames] == [
        "store::grow", "store::Shelf::fill", "main"]
    assert [source[line - 1].split("// ")[-1] for _, _, line in frames] == ["1st", "2nd", "3rd"]
    assert recording.stack(info)[-1][0] == "_start"
    assert "store::Shelf::fill" in analyze(tree, "--tree")


@pytest.mark.parametrize("name", CASES)
def test_case(tree, name):
    case = case_runner.DIRECTORY / name
    text = case.read_text()
    case_runner.build(case, "aarch64-linux-gnu-")
    assert support.run(*traced(tree, f"./{case.stem}")).stdout == "ok\n"
    recording = finished()
    live = re.search(r"^// live at exit: (\d+)", text, re.M)
    assert recording.calls() == int(re.search(r"^// expect: (\d+) calls", text, re.M)[1])
    assert recording.live_blocks() == (int(live[1]) if live else 0)
    assert all(len(stack) > 2 and CUT not in stack for stack in recording.callers())


def test_pausing(tree):
    program = support.build("lib/programs/attach_target.c", compiler=GCC)
    settings = {"HEAPTRACE_START": "paused", "HEAPTRACE_SIGNAL": "USR2"} | harness.QUIET
    with attaching.running(*traced(tree, program, 0), env=settings) as process:
        attaching.tell(process, "bb")
        process.send_signal(signal.SIGUSR2)
        attaching.tell(process, ".b")
    assert finished().calls() == attaching.BURST


def test_attaching_is_refused(tree):
    said = support.run(*QEMU, tree / "bin/heaptrace", "-p", os.getpid(), status=1).stderr
    assert "needs x86-64" in said and "--paused" in said
