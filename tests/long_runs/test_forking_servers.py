"""Followed forks are cheap and still have names, and children can be chosen by name."""
import contextlib
import re
from pathlib import Path

import pytest

from lib import harness, support
from lib.harness import PRELOAD, eventually, program, started
from long_runs.services import site

FOLLOWING = PRELOAD | harness.QUIET | {"HEAPTRACE_FOLLOW": 1}


@contextlib.contextmanager
def connections(count, *arguments):
    """The recordings of the children, which wait meanwhile. Their stacks have been named."""
    with started(program("long_runs/forking_server.c"), count, *arguments, env=FOLLOWING) as server:
        names = [f"out.forking_server.{int(server.stdout.readline())}.zst" for _ in range(count)]
        eventually(lambda: all(site("serve_connection", name)["allocations"] for name in names))
        yield names
        assert server.communicate() == ("", "")
    for name in names:
        harness.finished(name)


def has_naming_process(name):
    tasks = Path(f"/proc/{harness.writer_of(name)}/task")
    return any(path.read_text() for path in tasks.glob("*/children"))


def test_children_borrow_their_names_and_take_little_memory():
    with connections(5) as names:
        assert has_naming_process("out.zst") and not any(map(has_naming_process, names))
        for name in names:
            usage = Path(f"/proc/{harness.writer_of(name)}/smaps_rollup").read_text()
            assert 0 < sum(map(int, re.findall(r"Private_\w+: +(\d+)", usage))) * 1024 < 5e6
    for name in names:
        found = site("serve_connection", name)
        assert found["file"].endswith("forking_server.c") and found["line"] > 0
        assert not support.report(name)["warnings"]


def test_a_daemon_lends_names_once_its_parent_has_gone():
    with connections(6, "daemon") as names:
        assert not has_naming_process(names[-1])


def test_a_child_names_the_libraries_that_it_loads_itself():
    with connections(2, program("long_runs/plugin.c", "-shared", "-fPIC")) as names:
        pass
    assert all(site("plugin_site", name)["line"] > 0 for name in names)


@pytest.mark.parametrize("globs, followed", [
    ("sort", ["sort"]), ("s*t,tr", ["sort", "tr"]), ("[!s]*", ["cat", "tr"]),
    ("sort, tr", ["sort", "tr"]),
])
def test_children_are_chosen_by_name(globs, followed):
    script = "sh -c 'echo b a | cat | sort; true' | tr a c; true"
    result = support.run(support.LAUNCHER, f"--follow-children={globs}", "bash", "-c", script)
    names = sorted(name.split(".")[1] for name in harness.recordings() if name != "out.zst")
    assert result.stdout == "b c\n" and [name for name in names if name != "bash"] == followed
    assert "no recording" not in result.stderr and "no child" not in result.stderr


def test_forks_are_chosen_by_their_parents_name():
    server = program("long_runs/forking_server.c")
    support.run(support.LAUNCHER, "--follow-children=forking_*", server, 3)
    assert len(harness.recordings()) == 4


def test_a_name_that_no_child_has_is_pointed_out():
    said = support.run(support.LAUNCHER, "--follow-children=gcc", "sh", "-c", "ls; ls").stderr
    assert "with a name like 'gcc'" in said and harness.recordings() == ["out.zst"]
    said = support.run(support.LAUNCHER, "--follow-children=/bin/ls", "true", status=2).stderr
    assert "without its directory" in said
