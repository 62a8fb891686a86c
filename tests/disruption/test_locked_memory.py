"""The shim's memory must not count against the limit on locked memory."""
import resource

import pytest

from lib import support
from lib.harness import finished, installed, program, shim_in, unprivileged

CURRENT, FUTURE, ON_FAULT = 1, 2, 4
LIMIT = 8 << 20


def run(flags, kilobytes, **settings):
    options = unprivileged()
    result = support.run(
        program("disruption/locked_memory.c"), flags, kilobytes, **options,
        env=settings | {"MALLOC_ARENA_MAX": 1},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (LIMIT, LIMIT)))
    locks, room = result.stdout.splitlines()
    return locks, int(room), options["cwd"]


@pytest.mark.parametrize("flags, kilobytes, succeeds", [
    (CURRENT | FUTURE, 4, True), (CURRENT | FUTURE, 4000, True), (CURRENT, 4000, True),
    (CURRENT | FUTURE | ON_FAULT, 4000, True), (FUTURE, 4, True), (CURRENT | FUTURE, 7000, False)])
@pytest.mark.parametrize("settings", [{"HEAPTRACE_FOLLOW": 1}, {"HEAPTRACE_SAMPLE": 1}])
def test_the_program_can_lock_what_it_could_untraced(flags, kilobytes, succeeds, settings):
    locks, room, _ = run(flags, kilobytes)
    assert locks.startswith("result 0") == succeeds
    traced_locks, traced_room, directory = run(flags, kilobytes, **settings,
                                               LD_PRELOAD=shim_in(installed()))
    assert traced_locks == locks
    assert abs(traced_room - room) <= 48
    assert finished(directory / "out.zst").calls() == 8000
