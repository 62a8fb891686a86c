"""A program that cannot be traced is explained, and runs as it would without heaptrace."""
import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from lib import support
from lib.harness import finished, installed, recordings, unprivileged

# Leak checking needs ptrace, which containers often forbid.
SETTINGS = {"ASAN_OPTIONS": "detect_leaks=0"}


def build(*flags, compiler="gcc"):
    Path("five.c").write_text("int main(void) { return 5; }\n")
    return support.build(Path("five.c").resolve(), *flags, compiler=compiler)


def assert_explained(command, cause, status=5):
    result = support.run(support.LAUNCHER, command, status=status, env=SETTINGS)
    assert re.match(f"heaptrace: .* runs untraced: .*{cause}.*; ", result.stderr), result.stderr
    assert recordings() == []


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_static(flag):
    assert_explained(build(flag), "statically linked")


@pytest.mark.parametrize("compiler, flags", [("gcc", []), ("gcc", ["-static-libasan"]),
                                             ("clang", []), ("clang", ["-s"])])
def test_address_sanitizer(compiler, flags):
    # Older runtimes crash at random under newer kernels' address layout, so the status is moot.
    assert_explained(build("-fsanitize=address", *flags, compiler=compiler), "ASan", status=None)


def test_32_bit():
    """Headers alone will do; whether this kernel can run such a program does not matter."""
    header = b"\x7fELF\1\1\1" + bytes(9) + struct.pack("<HHIIIIIHHHHHH", 2, 3, 1, 0, 52, 0, 0, 52,
                                                       32, 1, 0, 0, 0)
    Path("old").write_bytes(header + bytes(32))
    Path("old").chmod(0o755)
    assert_explained("./old", "32-bit", status=None)


@pytest.mark.parametrize("line", ["{}", " {} -x", "/usr/bin/env five", "./inner",
                                  "/usr/bin/env -S A=1 five -x"])
def test_behind_a_script(line, monkeypatch):
    static = build("-static")
    monkeypatch.setenv("PATH", f"{static.parent}:{os.environ['PATH']}")
    for name, interpreter in (("inner", static), ("script", line.format(static))):
        Path(name).write_text(f"#!{interpreter}\n")
        Path(name).chmod(0o755)
    assert_explained("script", "interpreter .*five is statically linked")


def test_behind_a_wrapper_that_execs():
    result = support.run(support.LAUNCHER, "--quiet", "env", build("-static"), status=5)
    assert re.fullmatch("heaptrace: only env was recorded.*static.*\n", result.stderr)


def test_address_sanitizer_does_not_abort_where_the_launcher_cannot_see_it():
    support.trace("setarch", "-R", build("-fsanitize=address"), status=5, env=SETTINGS)


def test_setuid():
    result = support.run(installed() / "bin/heaptrace", "su", "--version", **unprivileged())
    assert "is setuid" in result.stderr and "su" in result.stdout


def test_setuid_to_ones_own_user_is_no_obstacle():
    Path(shutil.copy("/bin/ls", "ls")).chmod(0o4700)
    support.run(support.LAUNCHER, "./ls")
    assert finished().allocations > 0


def test_the_loader_is_not_taken_for_a_static_program():
    loader = re.search(r"/\S*/ld-\S+", support.run("ldd", "/bin/ls").stdout)[0]
    support.run(support.LAUNCHER, loader, "/bin/ls")
    assert finished().allocations > 0
