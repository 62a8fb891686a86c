"""An arm64 build with pages of 64 KiB, under qemu-user, since no kernel of Debian's has those.

First run `tests/cross/build.sh arm64 build/cross/arm64`, or name its directory in HT_ARM64_DIR.
"""
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from lib import case_runner, harness, support
from lib.harness import finished
from lib.recording import CUT

CROSS = Path(os.environ.get("HT_ARM64_DIR", support.BIN / "cross/arm64")).resolve()
# Without SVE, whose emulation faults in the loader's last page: qemu takes that to be 4 KiB long.
QEMU = [shutil.which("qemu-aarch64"), "-cpu", "cortex-a72", "-p", "65536", "-L", CROSS / "root"]
GCC = "aarch64-linux-gnu-gcc"

# The emulator cannot exec. Its mincore fills in a byte for each 4 KiB, which overruns the buffer
# with which the shim measures a thread's stack, so these have no large threads either.
CASES = ["cxx_exceptions.cpp", "dlclose_reuse.c", "entry_points.c", "tiny_stack.c"]


@pytest.fixture(scope="module")
def tree():
    """A moved installation, whose writer is behind a script: the emulator cannot exec it."""
    tree = shutil.copytree(CROSS / "installed", harness.shared_directory() / "arm64", symlinks=True)
    writer = tree / "lib/heaptrace/heaptrace-writer"
    emulated = writer.rename(writer.with_suffix(".arm64"))
    writer.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, [*QEMU, emulated]))} "$@"\n')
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
    assert report["complete"]
    # The emulator's own memory is resident in the same process.
    assert all(line.startswith("Resident anonymous") for line in report["warnings"])
    assert {name: report["totals"][name] for name in known} == known
    assert support.report()["totals"] == report["totals"]
    printed = support.run("heaptrack_print", "out.zst").stdout
    assert f"calls to allocation functions: {known['allocations']} " in printed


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
