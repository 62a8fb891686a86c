"""A caller that is bound to an old version of a hooked function gets that version."""
import collections
import re
from pathlib import Path

import pytest

from lib import attaching, harness, support


def definitions(library):
    """For each exported function, the address of each of its versions; "" stands for none."""
    found = collections.defaultdict(dict)
    for line in support.run("nm", "-D", "--defined-only", library).stdout.splitlines():
        address, _, symbol = line.split()
        name, _, version = symbol.partition("@")
        found[name][version] = address
    return found


def test_every_version_that_differs_has_its_own_hook():
    c_library = re.search(r"libc\.so\.6 => (\S+)", support.run("ldd", support.SHIM).stdout)[1]
    theirs = definitions(c_library)
    hooks = {name: versions for name, versions in definitions(support.SHIM).items()
             if name in theirs and not name.startswith("GLIBC_")}
    assert len(hooks) > 30
    for name, ours in hooks.items():
        if "" in ours:
            assert len(set(theirs[name].values())) == 1, name
        else:
            assert {version.lstrip("@") for version in ours} == \
                {version.lstrip("@") for version in theirs[name]}, name
            assert len(set(ours.values())) == len(set(theirs[name].values())), name


@pytest.fixture
def spawner():
    """The command, and what it prints untraced. Its script has no #! line."""
    script = Path("script").resolve()
    script.write_text("exit 0\n")
    script.chmod(0o755)
    command = [harness.program("neighbours/old_spawn.c"), script]
    return command, support.run(*command).stdout


def test_old_posix_spawn_still_runs_a_bare_script(spawner):
    command, untraced = spawner
    assert untraced.split() == ["ran", "ran", "ENOEXEC", "ENOEXEC"]
    assert support.trace(*command).stdout == untraced
    assert harness.finished().records["#children"][-1].split()[0] == "2"


def test_after_an_attach_too(spawner):
    command, untraced = spawner
    with harness.started(*command, "wait", env={}) as process:
        assert process.stdout.readline() == "ready\n"
        with attaching.attached(process, ending=None):
            assert process.communicate("\n")[0] == untraced
