"""No symbol file costs the recording, and none is read with more rights than the program has."""
import os
import shutil
import signal
from pathlib import Path

import pytest

from lib import harness, support
from lib.harness import finished, program

HOST = "symbols/reloading.c"


def plugin(name, *flags):
    return program(HOST, "-shared", "-fPIC", f"-DPLUGIN={name}", *flags, name=f"{name}.so")


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
@pytest.mark.parametrize("rounds", [2, 400])
def test_a_plugin_that_is_rewritten_in_place_keeps_its_names(rounds, flags):
    support.trace(program(HOST), "reload", rounds, plugin("one", *flags), plugin("two", *flags))
    recording = finished()
    assert recording.calls("one") == recording.calls("two") == rounds // 2
    assert not recording.records["#warning"]


def naming_processes():
    tasks = Path(f"/proc/{harness.writer_of()}/task")
    return [int(pid) for path in tasks.glob("*/children") for pid in path.read_text().split()]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_another_naming_process_takes_over(number):
    steps = "call", plugin("one"), "wait", "call", plugin("two")
    with harness.started(program(HOST), *steps) as process:
        process.stdout.readline()
        os.kill(harness.eventually(naming_processes)[0], number)
        process.communicate("\n")
    recording = finished()
    assert recording.calls("one") == recording.calls("two") == 1


def test_a_debug_file_that_blocks_costs_nothing():
    support.run("strip", plugin("one"), "-o", "one.so")
    os.mkfifo("one.so.debug")
    support.trace(program(HOST), "call", "./one.so")
    assert finished().calls("one") == 1


if os.getuid() == 0:
    @pytest.mark.parametrize("mode, is_read", [(0o644, True), (0o600, False)])
    def test_a_debug_file_is_read_with_the_programs_rights(mode, is_read):
        directory = harness.unprivileged()["cwd"]
        library = shutil.copy(plugin("one"), directory)
        support.run("objcopy", "--only-keep-debug", library, f"{library}.debug")
        support.run("strip", library)
        os.chmod(f"{library}.debug", mode)
        support.trace(program(HOST), "become", harness.NOBODY, "call", library)
        recording = finished()
        [info] = recording.infos_in("one")
        assert recording.stack(info)[0][1].endswith("reloading.c") == is_read
