"""The fast unwinder agrees with a plain one on whole programs, however they were compiled."""
import platform

import pytest

from lib import support
from lib.harness import finished, program
from lib.recording import CUT

FLAGS = ["-O2", "-O0", "-fomit-frame-pointer"]
if platform.machine() == "aarch64":
    FLAGS += ["-mbranch-protection=standard",
              "-mbranch-protection=pac-ret+leaf+b-key -fomit-frame-pointer"]


def assert_verified(*command):
    support.trace(*command, env={"HEAPTRACE_UNWIND": "verify"})
    recording = finished()
    compared, differing = recording.records["#verified"][-1].split()
    assert int(compared, 16) >= recording.allocations > 0 and differing == "0"
    return recording


def assert_whole(stacks, outer_function):
    assert stacks and all(CUT not in stack and outer_function in stack for stack in stacks)


@pytest.mark.parametrize("flags", FLAGS)
def test_churn(flags):
    churn = program("../contrib/bench/workloads/churn.c", "-fno-optimize-sibling-calls",
                    *flags.split())
    assert_whole(assert_verified(churn, 2, 3000, 24).callers("burst"), "run")


@pytest.mark.parametrize("flags", FLAGS)
def test_exceptions(flags):
    thrower = program("lib/cases/cxx_exceptions.cpp", *flags.split())
    assert_whole(assert_verified(thrower).callers(), "_start")


def test_sqlite():
    recording = assert_verified("sqlite3", ":memory:", """
        create table words as with recursive numbers(n) as
            (select 1 union all select n + 1 from numbers where n < 2000)
            select n, hex(n * n) as word from numbers;
        create index by_word on words(word);
        select count(distinct upper(word)) from words;""")
    assert recording.allocations > 2000
