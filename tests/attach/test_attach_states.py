"""heaptrace -p on programs whose state an injected call could upset."""
import shutil
import signal
import time

import pytest

from lib import harness, support
from lib.attaching import attach_briefly, attached, launch, mappings, running, status, tell


def in_state(name, *scenario, flags=()):
    return running(harness.program(f"attach/{name}.c", *flags), *scenario)


def await_sleep(process):
    harness.eventually(lambda: status(process, "State") == "S")


def send(process):
    process.stdin.write("x")
    process.stdin.flush()


@pytest.mark.parametrize("scenario", ["unread_error", "held_error"])
def test_error_of_the_loader_is_kept(scenario):
    with in_state("pending_dlerror", scenario) as process:
        for _ in range(2):
            attach_briefly(process)


def test_restartable_sequence_is_restarted():
    with in_state("restartable_sequence") as process:
        attach_briefly(process)
        process.send_signal(signal.SIGUSR1)


def test_thread_inside_setgid_is_left_alone():
    with in_state("concurrent_setgid", "in_setgid") as process:
        await_sleep(process)
        with launch(process, "--duration=1ms") as launcher:
            time.sleep(0.5)
            was_spared = "libheaptrace" not in mappings(process)
            send(process)
            if not was_spared:
                launcher.kill()
            assert launcher.wait() == 0, launcher.stderr.read()


def test_another_thread_may_call_setgid_meanwhile():
    with in_state("concurrent_setgid", "beside_setgid", flags=["-DOWN_MALLOC"]) as process:
        await_sleep(process)
        attach_briefly(process)


def test_child_forked_while_detaching_can_use_the_loader():
    with in_state("changes_while_attached", "forking") as process, attached(process):
        tell(process, "x")


def test_filter_installed_while_attached_is_respected():
    with in_state("changes_while_attached", "late_filter") as process, launch(process) as launcher:
        assert "attached to" in launcher.stderr.readline()
        tell(process, "x")
        launcher.send_signal(signal.SIGINT)
        said = launcher.stderr.read()
        tell(process, "x")
        assert launcher.wait() == 0 and "hooks stay" in said and "seccomp" in said
    assert harness.finished().ending == "detach"


def test_program_that_exec_starts_is_left_alone():
    shutil.copy(harness.program("attach/waiting_thread.c", "-static"), "other")
    with in_state("changes_while_attached", "exec_other") as process:
        with attached(process, ending=None):
            send(process)
            assert process.stdout.read(1) == "r"
        send(process)
    assert harness.finished().ending == "exec"


def test_losing_sight_of_the_resident_set_is_not_silent():
    def has_warned():
        tell(process, "b")
        return "resident set" in support.run("zstd", "-dc", "out.zst", status=None).stdout

    with running(harness.program("attach/thread_handover.c")) as process, attached(process):
        assert not has_warned()
        tell(process, "n")
        harness.eventually(has_warned)
