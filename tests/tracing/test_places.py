"""Allocation works anywhere, and gets the right stack there."""
import platform
import sys

import pytest

from lib import support
from lib.harness import PRELOAD, QUIET, finished, program, puppet, started
from lib.recording import CUT


def stacks_at(place, *arguments, **settings):
    calls = int(support.trace(program("tracing/programs/places.c"), place, *arguments, env=settings).stdout)
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (calls, 0) and calls > 0
    return recording.callers()


@pytest.mark.parametrize("place, callers", [
    ("signal_handler", {"signal_handler", "main"}),
    ("alternate_stack", {"alternate_stack", "main"}),
    ("coroutines", {"coroutine"}),
    ("loader_callback", {"visit_module", "loader_callback", "main"}),
    ("loader_locked", {"beside_loader_lock"}),
    ("thread_destructor", {"key_destructor"}),
    ("cancellation", {"while_cancelled"}),
    ("realigned", {"realigned_frame", "realigned", "main"}),
    ("sized_free", {"sized_free", "main"}),
])
def test_place(place, callers):
    for stack in stacks_at(place):
        assert callers <= set(stack)


def test_signals_that_interrupt_the_tracer():
    stacks = stacks_at("signal_storm")
    assert sum(count for stack, count in stacks.items() if stack[1] != "handler") == 1


@pytest.mark.parametrize("place", ["signal_handler", "alternate_stack", "realigned", "twins"])
def test_plain_libunwind_sees_the_same_stacks(place):
    assert stacks_at(place) == stacks_at(place, HEAPTRACE_UNWIND="libunwind")


if platform.machine() == "x86_64":
    def test_unusual_frames_have_rules_too():
        probe = support.build("tracing/programs/rule_kinds.c", f"-I{support.SOURCE}")
        support.run(probe, next(support.SHIM.parent.glob("**/heaptrace-unwinder.so")))

    @pytest.mark.parametrize("place", ["signal_handler", "alternate_stack", "realigned"])
    def test_those_rules_agree_with_libunwind(place):
        stacks_at(place, HEAPTRACE_UNWIND="verify")
        compared, differing = finished().notes["#verified"][-1].split()
        assert compared != "0" and differing == "0"


def test_equal_frames_under_different_callers():
    assert {stack[6]: count for stack, count in stacks_at("twins").items()} == \
        {"left_twin": 40, "right_twin": 20}


@pytest.mark.parametrize("depth", [100, 500, 1015])
def test_deep_stacks_are_whole(depth):
    for stack in stacks_at("deep", depth):
        assert stack.count("descend") == depth and "main" in stack and CUT not in stack


@pytest.mark.parametrize("depth", [1030, 20_000])
def test_deeper_stacks_are_marked_as_cut(depth):
    for stack in stacks_at("deep", depth):
        assert stack.count("descend") >= 1023 and stack[-1] == CUT and "main" not in stack


def trace_plugins(way, tmp_path):
    plugins = []
    for name, frame in (("first", 4000), ("other", 200), ("third", 1000)):
        (tmp_path / name).mkdir()
        plugins.append(support.build("tracing/programs/plugins.c", "-shared", "-fPIC",
                                     f"-DSITE={name}_site", f"-DFRAME={frame}",
                                     output=f"{name}/plugin.so"))
    support.trace(program("tracing/programs/plugins.c"), way, *plugins * 5)
    return finished()


@pytest.mark.parametrize("way", ["relative", "memory", "replaced", "deepbind"])
def test_plugins_at_one_address_get_their_own_names(way, tmp_path):
    recording = trace_plugins(way, tmp_path)
    for name in ("first", "other", "third"):
        stacks = recording.callers(f"{name}_site")
        assert sum(stacks.values()) == 3 * 5
        assert all("main" in stack for stack in stacks)


def test_plugins_in_other_namespaces_are_not_missed_silently(tmp_path):
    trace_plugins("namespace", tmp_path)
    assert ["dlmopen" in warning for warning in support.report()["warnings"]] == [True]


def test_malloc_looked_up_in_the_c_library_itself():
    support.trace(sys.executable, "-c", "import ctypes; ctypes.CDLL('libc.so.6').malloc(12345678)")
    assert 12345678 in [size for size, _ in finished().sites]


@pytest.mark.parametrize("follow", [0, 1])
@pytest.mark.parametrize("upheaval", [
    "exit_among_threads", "exec_from_thread", "exit_from_handler", "jump_from_handler",
    "fork_in_handler", "hidden_threads", "hidden_plugins", "confinement", "seccomp_filter",
    "overwritten_environment"])
def test_upheaval(upheaval, follow):
    result = support.trace(program("tracing/programs/upheavals.c"), upheaval, env=QUIET | {"HEAPTRACE_FOLLOW": follow})
    recording = finished()
    assert (recording.calls(), recording.live_blocks()) == (int(result.stdout), 0)
    assert result.stderr == "" and all(CUT not in stack for stack in recording.callers())


def test_a_child_is_not_followed_into_the_programs_sandbox():
    result = support.trace(program("tracing/programs/upheavals.c"), "fork_in_sandbox",
                           env=QUIET | {"HEAPTRACE_FOLLOW": 1})
    assert "seccomp" in result.stderr and finished().calls() == int(result.stdout)


@pytest.mark.parametrize("launcher", [False, True])
@pytest.mark.parametrize("setup", [":", "trap '' INT CHLD PIPE; umask 077; exec 7</dev/null <&-"])
def test_the_program_cannot_tell(setup, launcher):
    def mirror(*prefix):
        return support.run("bash", "-c", f'{setup}; unset _; exec "$@"', "-", *prefix,
                           program("tracing/programs/mirror.c", "-lm"), env=QUIET)

    traced = mirror(support.LAUNCHER) if launcher else mirror("env", f"LD_PRELOAD={support.SHIM}")
    assert (traced.stdout, traced.stderr) == (mirror("env").stdout, "")
    assert finished().calls() > 0


def test_the_writer_holds_no_pipe_of_the_program():
    with started(*puppet("mark=1 close_output wait"), env=PRELOAD | QUIET) as process:
        assert process.stdout.read() == process.stderr.read() == ""
        assert process.poll() is None
