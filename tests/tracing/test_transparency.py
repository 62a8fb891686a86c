"""A program sees the same process traced as untraced."""
import pytest

from lib import support
from lib.harness import PRELOAD, QUIET, finished, program, scripted, started


@pytest.mark.parametrize("launcher", [False, True])
@pytest.mark.parametrize("setup", [":", "trap '' INT CHLD PIPE; umask 077; exec 7</dev/null <&-"])
def test_the_program_cannot_tell(setup, launcher):
    def state(*prefix):
        return support.run("bash", "-c", f'{setup}; unset _; exec "$@"', "-", *prefix,
                           program("tracing/programs/visible_state.c", "-lm"), env=QUIET)

    traced = state(support.LAUNCHER) if launcher else state("env", f"LD_PRELOAD={support.SHIM}")
    assert (traced.stdout, traced.stderr) == (state("env").stdout, "")
    assert finished().calls() > 0


def test_the_writer_holds_no_pipe_of_the_program():
    with started(*scripted("mark=1 close_output wait"), env=PRELOAD | QUIET) as process:
        assert process.stdout.read() == process.stderr.read() == ""
        assert process.poll() is None
