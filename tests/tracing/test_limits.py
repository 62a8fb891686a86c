"""Under a resource limit the program is never harmed, and an ample limit gives a whole recording.

A limit either must be refused, or may be, or must work. The comments give the lowest limit that
always worked on Debian 12 for x86-64, with libc6-dbg.
"""
import os
import re

import pytest

from lib import support
from lib.harness import QUIET, finished, installed, namespaces, scripted, shim_in, unprivileged

KIB, MIB = 1 << 10, 1 << 20
MARKED, VARIED = 1000, 200_000
REFUSED, EITHER, WHOLE = "refused", "either", "whole"

reserves_address_space = pytest.mark.without_sanitizers(
    reason="ASan reserves terabytes of address space")


def limits(refused=(), either=(), whole=()):
    cases = [(limit, outcome) for outcome, values in
             ((REFUSED, refused), (EITHER, either), (WHOLE, whole)) for limit in values]
    return pytest.mark.parametrize("limit, outcome", cases)


def check(limit, outcome, cause, prefix=(), shim=support.SHIM, **options):
    """Traces a program under a prlimit option. Returns its recording, or None if refused."""
    result = support.run(*prefix, "prlimit", limit, "env", f"LD_PRELOAD={shim}",
                         *scripted(f"mark={MARKED} vary={VARIED} childless pid"), env=QUIET,
                         **options)
    assert result.stdout.strip().isdigit()
    if result.stderr:
        assert outcome != WHOLE, result.stderr
        assert re.fullmatch(f"heaptrace: .*({cause}).*; the program runs on untraced\n",
                            result.stderr)
        return None
    assert outcome != REFUSED
    path = os.path.join(options.get("cwd", ""), "out.zst")
    recording = finished(path)
    assert (recording.allocations, recording.live_bytes) == (MARKED + VARIED, 0)
    if outcome == WHOLE:
        assert (recording.calls(), recording.ending) == (MARKED, "exit")
        report = support.report(path)
        assert report["complete"] and report["warnings"] == []
    return recording


# Needs 44 MiB. A writer that falls behind queues up to 6 MiB more.
@reserves_address_space
@limits(either=[6, 8, 12, 16, 24, 32, 48], whole=[64, 128, 256, 1024])
def test_address_space(limit, outcome):
    check(f"--as={limit * MIB}", outcome, "unwinder|memory|writer|compress")


# Needs 32 MiB, and the same queue.
@reserves_address_space
@limits(either=[4, 12, 24], whole=[64, 256])
def test_data_size(limit, outcome):
    check(f"--data={limit * MIB}", outcome, "memory|writer|compress")


# Needs 12, and 14 for names.
@limits(either=[4, 5, 6, 8, 9, 10, 11, 12], whole=[20, 64])
def test_descriptors(limit, outcome):
    recording = check(f"--nofile={limit}", outcome, "Too many open files|writer")
    assert not recording or recording.calls() == MARKED or \
        "offsets in place of names" in recording.records["#warning"][0]


# Needs 4 MiB, since the limit applies to the shared memory too.
@limits(refused=[0, 4, 1024], whole=[16 * 1024, 1024 * 1024])
def test_file_size(limit, outcome):
    check(f"--fsize={limit * KIB}", outcome, "file size|File too large")


# Needs 4: the program, and the writer's three threads. Names need a fifth.
@limits(refused=[1], either=[2, 3], whole=[16, 64])
def test_processes(limit, outcome):
    """The limit counts all of a user's threads, so the program gets a user or a namespace alone."""
    options, prefix = unprivileged(), ()
    if "user" in options:
        options["user"] = 60_000 + os.getpid() % 5000
    else:
        prefix = namespaces("--user")
    check(f"--nproc={limit}", outcome, "writer|process", prefix, shim_in(installed()), **options)


# The shim alone needs 10 MiB and 8 descriptors.
@pytest.mark.parametrize("limit", [pytest.param(f"--as={24 * MIB}:", marks=reserves_address_space),
                                   "--nofile=9:"])
def test_the_writer_is_not_bound_by_a_soft_limit(limit):
    check(limit, WHOLE, None)
