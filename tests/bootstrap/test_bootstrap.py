"""./bootstrap never removes a package. Stand-ins play a machine that has LLVM's libunwind."""
import os
import shutil
from pathlib import Path

import pytest

from lib import support

STAND_INS = {
    "sudo": 'exec "$@"',
    "dpkg-query": "exit 1",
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


@pytest.fixture
def ensure():
    Path("bin").mkdir()
    for name, script in STAND_INS.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)
    shutil.copy(support.SOURCE / "bootstrap", "bootstrap")
    Path("installed").touch()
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
