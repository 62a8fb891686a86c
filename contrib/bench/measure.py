"""Measures a command together with every process that it starts, detached ones included."""
import contextlib
import ctypes
import dataclasses
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from catalog import Workload

PR_SET_CHILD_SUBREAPER = 36
POLL_SECONDS = 0.002
WRITER = "heaptrace-writer"
NAMING_PROCESS = "heaptrace-names"  # A fork of the writer, whose memory counts as the writer's.


class Failure(Exception):
    """Something that makes a figure impossible or worthless."""


@dataclasses.dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float


def adopt_orphans() -> None:
    """heaptrace's writer detaches. As its parent we can wait for it and count its CPU time."""
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise Failure("cannot become a subreaper")


def run(job: Workload, poll: Callable[[], None] | None = None) -> Timing:
    """Runs until the last process has ended, so that every file is complete."""
    cpu = 0.0
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(job.command, env=os.environ | job.env, stderr=errors,
                                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG if poll else 0)
            except ChildProcessError:
                break
            if pid == process.pid:
                process.returncode = os.waitstatus_to_exitcode(status)
            if pid:
                cpu += usage.ru_utime + usage.ru_stime
            elif poll:
                poll()
                time.sleep(POLL_SECONDS)
        wall = time.perf_counter() - start
        if process.returncode != 0:
            errors.seek(0)
            raise Failure(f"{' '.join(job.command)} ended with status {process.returncode}:\n"
                          + errors.read().decode(errors="replace"))
    return Timing(wall, cpu)


def status_number(pid: str, field: str) -> int:
    try:
        found = re.search(rf"^{field}:\s+(\d+)", Path("/proc", pid, "status").read_text(), re.M)
    except OSError:
        return 0
    return int(found[1]) if found else 0


def watch_family(job: Workload, look: Callable[[str, str], None]) -> None:
    """Runs the job, and keeps calling `look` with the id and the name of each of its processes."""
    seen = set(os.listdir("/proc"))
    family = {os.getpid()}

    def poll() -> None:
        for new in sorted(set(os.listdir("/proc")) - seen, key=lambda pid: (len(pid), pid)):
            seen.add(new)
            if status_number(new, "PPid") in family:
                family.add(int(new))
        for pid in map(str, family - {os.getpid()}):
            with contextlib.suppress(OSError):
                is_naming = Path("/proc", pid, "comm").read_text() == f"{NAMING_PROCESS}\n"
                look(pid, NAMING_PROCESS if is_naming
                     else Path("/proc", pid, "exe").readlink().name)

    run(job, poll)


def peak_memory(job: Workload) -> dict[str, int]:
    """Maps each executable's name to its peak resident bytes.

    wait4 gives only the largest of a family, so this polls the kernel's high-water marks, in a
    run that is not timed. Growth in a process's last few milliseconds can be missed.
    """
    peaks: dict[str, int] = {}

    def look(pid: str, name: str) -> None:
        peaks[name] = max(peaks.get(name, 0), status_number(pid, "VmHWM") * 1024)

    watch_family(job, look)
    if NAMING_PROCESS in peaks:
        peaks[WRITER] = peaks.get(WRITER, 0) + peaks.pop(NAMING_PROCESS)
    return peaks


def writer_threads(job: Workload) -> dict[str, float]:
    """Maps the name of each of the writer's threads to its CPU seconds, polled likewise."""
    threads: dict[str, tuple[str, float]] = {}

    def look(pid: str, name: str) -> None:
        for task in Path("/proc", pid, "task").iterdir() if name == WRITER else ():
            title = "main" if task.name == pid else (task / "comm").read_text().strip()
            threads[task.name] = title, int((task / "schedstat").read_text().split()[0]) / 1e9

    watch_family(job, look)
    seconds: dict[str, float] = {}
    for title, used in threads.values():
        seconds[title] = seconds.get(title, 0) + used
    return seconds
