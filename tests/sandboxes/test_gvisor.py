"""Under gVisor, whose vDSO is linked at a high address, and which lacks MADV_WIPEONFORK."""
import functools

import pytest

from lib import support
from lib.harness import finished, recordings
from lib.recording import Recording
from sandboxes.sandbox import program

MIB = 1 << 20


@functools.cache
def gvisor():
    """A prefix for runsc that works here: a chroot allows no user namespace."""
    for way in (["--rootless"], [], ["--TESTONLY-unsafe-nonroot"]):
        prefix = ["runsc", *way, "--network=none", "--ignore-cgroups", "--platform=ptrace", "do"]
        if support.run(*prefix, "/bin/true", status=None).returncode == 0:
            return prefix
    raise AssertionError("this test needs root or unprivileged user namespaces")


def run_inside(script):
    """Its files are private to the sandbox, so the recordings come out through tar."""
    script = f"mkdir /tmp/inside && cd /tmp/inside && ({script}) >&2 && tar -c *.zst | base64"
    result = support.run(*gvisor(), "/bin/sh", "-c", script)
    support.run("sh", "-c", "base64 -d | tar -x", input=result.stdout)
    return result.stderr


def test_the_figures_are_right():
    said = run_inside(f"{support.LAUNCHER} -o out.zst env {program('raw_forks')}")
    recording = Recording()
    assert "result" in said and (recording.calls(), recording.ending) == (3005, "exit")
    report = support.report("--memory")
    assert report["warnings"] == [] and 0 <= recording.peak_bytes - 100 * MIB < MIB
    assert 100 * MIB < report["totals"]["peak_rss_bytes"] < 150 * MIB
    for thread in report["threads"][1:]:
        assert thread["stack_used_bytes"] > 64 << 10
        assert thread["stack_used_bytes"] < MIB or thread["stack_used_bound"] == "at-most"


@pytest.mark.parametrize("follow", [0, 1])
def test_a_raw_forks_child_keeps_out_of_its_parents_recording(follow):
    """A filter stands in for any kernel that refuses MADV_WIPEONFORK."""
    result = support.run(program("confine"), "22", "MADV_WIPEONFORK", "env",
                         f"LD_PRELOAD={support.SHIM}", program("raw_forks"),
                         env={"HEAPTRACE_FOLLOW": follow})
    assert result.stdout == "result\n" and finished().calls() == 3005
    children = [finished(name).calls() for name in recordings() if name != "out.zst"]
    assert children == [1000] * 4 * follow
