"""--fail-if on the launcher, by itself and as the runner of a test suite."""
from pathlib import Path

import pytest

from lib import harness, support
from lib.harness import scripted


def launch(*arguments, **options):
    return support.run(support.LAUNCHER, "-q", *arguments, **options)


@pytest.mark.parametrize("check, status", [("peak>4999", 3), ("peak>5000", 0),
                                           ("site:scripted_steps.c:leaked>0", 3)])
def test_a_check_decides_the_status(check, status):
    result = launch("--fail-if", check, *scripted("hold=5000"), status=status)
    assert result.stdout == "" and ("check failed" in result.stderr) == bool(status)
    assert harness.recordings() == ["out.zst"]


def test_the_programs_failure_comes_first():
    launch("--fail-if=peak>0", "sh", "-c", "exit 7", status=7)


@pytest.mark.parametrize("options", ["--fail-if=size>1", "--fail-if=peak>+5%", "--diff=/dev/null",
                                     "--fail-if=peak>1 --suppressions=missing"])
def test_a_wrong_check_is_refused_before_the_program_runs(options):
    assert launch(*options.split(), "echo", "ran", status=2).stdout == ""


def test_children_suppressions_and_a_base_are_taken_into_account():
    script = scripted("hold=1000 fork hold=5000 end")
    launch("--fail-if=peak>5000", "-o", "base.zst", *script)
    launch("--fail-if=peak>5000", "--follow-children", *script, status=3)
    Path("rules").write_text("leak:main\n")
    launch("--fail-if=leaked>0", "--suppressions=rules", *script)
    launch("--fail-if=peak>+5%", "--diff=base.zst", *scripted("hold=1050"))
    launch("--fail-if=peak>+5%", "--diff=base.zst", *scripted("hold=1051"), status=3)


def test_a_check_that_cannot_be_made_fails():
    static = harness.program("lib/programs/known_figures.c", "-static")
    assert "not recorded" in launch("--fail-if=peak>1G", static, status=1).stderr
    launch(*scripted("hold=1"))
    result = launch("--fail-if=peak>+5%", "--diff=out.zst", *scripted("hold=9"), status=1)
    assert "replaced the base" in result.stderr


def test_as_cargos_runner():
    Path("src").mkdir()
    Path("Cargo.toml").write_text('[package]\nname = "lean"\nversion = "0.1.0"\nedition = "2021"\n')
    Path("src/main.rs").write_text("fn main() {}\n#[test]\nfn big() { vec![1u8; 5_000_000]; }\n")
    for limit, status in ("6M", 0), ("4M", 3):
        runner = [str(support.LAUNCHER), "-q", "-o", "%n.zst", "--fail-if", f"peak>{limit}"]
        Path(".cargo").mkdir(exist_ok=True)
        Path(".cargo/config.toml").write_text(f"[target.'cfg(all())']\nrunner = {runner}\n")
        support.run("cargo", "test", "--offline", "--target-dir=target", status=status)
