"""What glibc and libstdc++ keep until the end is not leaked, as under Valgrind."""
from pathlib import Path

import pytest

from lib import harness, support

CLEAN = "leaks/clean_program.cpp"
POOL_BYTES = 72704


def live_bytes(*command, **options):
    assert support.run(support.LAUNCHER, *command, **options).stdout == "hello\n"
    return harness.finished().live_bytes


@pytest.mark.parametrize("flags", ["", "-static-libstdc++ -Wl,--gc-sections -s"])
def test_a_clean_program_leaks_nothing(flags):
    assert live_bytes(harness.program(CLEAN, *flags.split())) == 0
    support.analyze("--fail-if=leaked>0")
    assert "total memory leaked: 0B" in support.run("heaptrack_print", "out.zst").stdout


def test_a_real_leak_stays():
    assert live_bytes(harness.program("leaks/library_user.c")) == 7


def test_the_pool_of_a_library_from_dlopen():
    assert live_bytes(harness.program("leaks/library_user.c"), "libstdc++.so.6") < POOL_BYTES


def test_threads_that_still_throw_or_hold_a_stream():
    assert live_bytes(harness.program(CLEAN), "threads") < 4096


def test_a_thread_that_holds_one_of_glibcs_locks():
    assert live_bytes(harness.program(CLEAN), "setenv") < POOL_BYTES


def test_no_stream_is_flushed_twice():
    live_bytes(harness.program(CLEAN), "cookie")
    assert Path("log").read_text() == "once"
