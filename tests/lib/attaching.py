"""What the tests of attaching and pausing share."""
import contextlib
import signal
import subprocess
from pathlib import Path

from lib import harness, support

BURST, KEPT = 1000, 10


def tell(process, letters):
    for letter in letters:
        process.stdin.write(letter)
        process.stdin.flush()
        assert process.stdout.read(1) == letter, process.stderr.read()


@contextlib.contextmanager
def running(*command, env=None, **options):
    """A program that has said that it is ready, and must be correct and silent to its end."""
    with harness.started(*command, env=env or {}, **options) as process:
        assert process.stdout.read(1) == "r", process.stderr.read()
        yield process
        assert process.communicate() == ("ok\n", "")
        assert process.returncode == 0


def attach_target(*arguments, flags=(), **options):
    return running(harness.program("lib/programs/attach_target.c", *flags), *arguments, **options)


def launch(process, *arguments, launcher=support.LAUNCHER, env=None, **options):
    return subprocess.Popen([launcher, "-p", str(process.pid), *arguments], text=True,
                            env=support.environment(**env or {}), stdin=subprocess.DEVNULL,
                            stderr=subprocess.PIPE, **options)


@contextlib.contextmanager
def attached(process, *arguments, ending=signal.SIGINT, **options):
    """The launcher, attached; afterwards its `said` is what it printed."""
    with launch(process, *arguments, **options) as launcher:
        try:
            line = launcher.stderr.readline()
            assert f"attached to {process.pid}" in line, line
            yield launcher
        finally:
            if ending:
                launcher.send_signal(ending)
        launcher.said = launcher.stderr.read()
    assert launcher.returncode == (-ending if ending == signal.SIGKILL else 0), launcher.said
    assert "hooks stay" not in launcher.said


def attach_briefly(process, *arguments, **options):
    return support.run(support.LAUNCHER, "-p", process.pid, "--duration=1ms", *arguments, **options)


def status(process, name):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(name + ":"))


def mappings(process):
    return Path(f"/proc/{process.pid}/maps").read_text()


def descriptors(process):
    return sorted(path.name for path in Path(f"/proc/{process.pid}/fd").iterdir())
