"""./bootstrap never removes a package, and names those of other distributions.

Stand-ins play Fedora, Arch, and a Debian machine that has LLVM's libunwind.
"""
import os
import re
import shutil
from pathlib import Path

import pytest

from lib import support

STAND_INS = {
    "sudo": 'exec "$@"',
    "dpkg-query": 'case $* in *" dpkg") echo installed ;; *) exit 1 ;; esac',
    "dpkg-deb": "mkdir -p usr/lib/triplet && touch usr/lib/triplet/libunwind-generic.so",
    "apt-get": """
        case " $* " in
        *' --simulate '*' libunwind-dev '* | *' --simulate '*' rival '*)
            echo 'Remv libc++-dev [1:14.0]'; echo 'Remv libunwind-14-dev [1:14.0]' ;;
        *' --simulate '*) ;;
        *' download '*) touch libunwind-dev.deb ;;
        *' install '*) echo "$*" >>"$INSTALLED" ;;
        esac""",
}
RECORD = 'echo "$*" >>"$INSTALLED"'
FEDORA = {"dnf": RECORD, "rpm": '[ "$1 $2" = "-q --whatprovides" ] && grep -qxe "$3" present'}
ARCH = {"pacman": f'[ "$1" = -T ] || {RECORD}; grep -qxe "$2" present'}
FOREIGN_APT = {"apt-get": RECORD, "dpkg-query": "exit 1"}


def set_up(stand_ins):
    Path("bin").mkdir()
    for name, script in stand_ins.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)
    shutil.copy(support.SOURCE / "bootstrap", "bootstrap")
    Path("installed").touch()


def advice(stand_ins, *arguments, present=()):
    """What is said, before the build begins, on a machine with little more than the stand-ins."""
    set_up(stand_ins | {"autoreconf": "exit 42"})
    for name in ("dirname", "grep"):
        Path("bin", name).symlink_to(shutil.which(name))
    Path("present").write_text("".join(f"{name}\n" for name in present))
    result = support.run("/bin/sh", "./bootstrap", *arguments,
                         status=0 if arguments[0] == "ensure" else 42,
                         env={"PATH": Path("bin").resolve(), "INSTALLED": "installed"})
    assert Path("installed").read_text() == ""
    return result.stderr


@pytest.fixture
def ensure():
    set_up(STAND_INS)
    settings = {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}",
                "INSTALLED": Path("installed").resolve()}
    return lambda *packages, status=0: support.run(
        "sh", "./bootstrap", "ensure", *packages, env=settings, status=status)


def test_a_conflict_is_explained_and_nothing_changes(ensure):
    assert "would remove libc++-dev libunwind-14-dev" in ensure("make", "rival", status=1).stderr
    assert Path("installed").read_text() == ""


def test_libunwind_is_unpacked_and_not_installed(ensure):
    for unpacks in (True, False):
        assert ("unpacking" in ensure("make", "libunwind-dev").stderr) == unpacks
        words = Path("installed").read_text().splitlines()[-1].split()
        assert words[-2:] == ["make", "libunwind8"] and "--no-remove" in words
        assert Path("build/libunwind/usr/lib/triplet/libunwind-generic.so").exists()


@pytest.mark.parametrize("action", ["build", "demo"])
@pytest.mark.parametrize("machine, installer, some, rust", [
    (FEDORA, "dnf install", {"elfutils-devel", "binutils-devel", "zydis-devel"}, "cargo"),
    (FEDORA | FOREIGN_APT, "dnf install", {"libunwind-devel", "automake"}, "cargo"),
    (ARCH, "pacman -S --needed", {"libelf", "binutils", "zydis"}, "rust"),
], ids=["fedora", "fedora-with-apt", "arch"])
def test_every_missing_package_is_named(action, machine, installer, some, rust):
    said = advice(machine, action, present=["make"])
    names = re.fullmatch(f"bootstrap: .* run: {installer} (.*)\n", said)[1].split()
    assert some < set(names) and len(set(names)) == len(names)
    assert not [name for name in names if name in ("make", "-") or name.endswith("-dev")]
    assert (rust in names) == (action == "demo")


@pytest.mark.parametrize("machine, name", [(FEDORA, "libzstd-devel"), (ARCH, "zstd")])
def test_nothing_is_said_if_nothing_is_missing(machine, name):
    assert advice(machine, "ensure", "libzstd-dev", "cargo=grep", present=[name]) == ""


@pytest.mark.parametrize("machine, listed", [(FEDORA, "runsc"), ({}, "libzstd-dev runsc")])
def test_other_packages_keep_their_debian_names(machine, listed):
    assert advice(machine, "ensure", "libzstd-dev", "runsc").endswith(f"equivalents of: {listed}\n")
