"""Allocators and heaptrace.h in a process that was running before the recording began."""
import os
import signal

import pytest

from allocators.builds import built, linked, prefixed_jemalloc, static_jemalloc, system_file
from lib import support
from lib.attaching import attached, running, tell
from lib.harness import PRELOAD, QUIET, eventually, finished, is_at_rest, started, writer_of


def worker(prefix, *flags):
    return built("allocators/programs/work_on_request.c",
                 support.TESTS / "allocators/programs/allocating_plugin.c",
                 f"-DALLOCATE={prefix}malloc", f"-DRELEASE={prefix}free", *flags)


@pytest.mark.parametrize("allocator, prefix, flags", [
    ("jemalloc", "", static_jemalloc),
    ("jemalloc", "own_", prefixed_jemalloc),
    ("jemalloc", "", lambda: linked("jemalloc")),
    ("tcmalloc", "", lambda: linked("tcmalloc")),
    ("tcmalloc", "tc_", lambda: linked("tcmalloc")),
    ("mimalloc", "", lambda: linked("mimalloc")),
    ("mimalloc", "mi_", lambda: linked("mimalloc"))])
def test_each_attachment_counts_its_own_blocks_once(allocator, prefix, flags):
    with running(worker(prefix, *flags())) as process:
        for _ in range(3):
            tell(process, "x")
            with attached(process):
                tell(process, "xx")
            recording = finished()
            assert (recording.calls("plugin_work"), recording.live_blocks("plugin_work")) == \
                (200, 20)
            assert recording.records["#mark"] == ["request"] * 2
            assert not recording.records["#warning"]
            assert allocator in recording.records["#allocator"][0]


def test_static_tcmalloc_is_warned_of():
    program = worker("", system_file("libtcmalloc_minimal.a"), "-lstdc++", "-lm")
    with running(program) as process, attached(process):
        tell(process, "x")
    assert any("built-in tcmalloc" in text for text in finished().records["#warning"])


def test_a_wrapper_that_was_recognised_at_the_start_is_not_warned_of_later():
    program = worker("", support.TESTS / "allocators/programs/own_malloc.c", "-DFORWARD",
                     "-fno-builtin")
    with started(program, env=PRELOAD | QUIET | {"HEAPTRACE_OUTPUT": "first.zst"}) as process:
        assert process.stdout.read(1) == "r"
        os.kill(writer_of("first.zst"), signal.SIGKILL)
        eventually(lambda: is_at_rest("first.zst"))
        with attached(process):
            tell(process, "x")
    recording = finished()
    assert recording.calls("plugin_work") == 100 and not recording.records["#warning"]
