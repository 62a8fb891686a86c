"""What the tests of long runs share."""
import contextlib
import re
import time
from pathlib import Path

from lib import harness, support

MARKED_SIZE = 1000


def service_program():
    return harness.program("long_runs/service.c")


def tell(process, *lines):
    for line in lines:
        process.stdin.write(line + "\n")
        process.stdin.flush()
        assert process.stdout.readline() == line + "\n", process.stderr.read()


@contextlib.contextmanager
def service(**settings):
    """service.c, traced with these HEAPTRACE_ settings. Afterwards its file is finished."""
    env = {f"HEAPTRACE_{name.upper()}": value for name, value in settings.items()}
    with harness.started(service_program(), env=harness.PRELOAD | harness.QUIET | env) as process:
        tell(process, "hello")
        yield process
        assert process.communicate() == ("", "")
        assert process.returncode == 0
    harness.eventually(lambda: harness.is_at_rest(settings.get("output", "out.zst")))


def parts(stem="out"):
    """The finished parts, oldest first."""
    return sorted(path.name for path in Path().glob(f"{stem}.part*.zst"))


def next_part():
    """Waits until all that has happened so far is in a finished part, and returns its name."""
    time.sleep(0.03)
    before = set(parts())
    return min(harness.eventually(lambda: set(parts()) - before))


def site(name, *arguments):
    """The figures of a function that allocates at one line. They are 0 if it has none."""
    ranked = support.report("--top=1000", *arguments)["sites"].values()
    found = (entry for ranking in ranked for entry in ranking if entry["name"] == name)
    return next(found, {"allocations": 0, "leaked_bytes": 0})


def status_bytes(pid, name):
    return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
