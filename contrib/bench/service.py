"""Traces Redis under load as a service, and watches its disk, its writer and a live view."""
import contextlib
import dataclasses
import json
import os
import pty
import re
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import measure
import tools
from measure import Failure

KEYS = 20_000
SETTLING_SECONDS = 1


@dataclasses.dataclass
class Service:
    port: str
    recording: Path

    def ask(self, *words: str) -> str:
        return tools.output_of("redis-cli", "-p", self.port, *words)

    def figure(self, name: str) -> int:
        found = re.search(rf"^{name}:(\d+)", self.ask("info"), re.M)
        if not found:
            raise Failure(f"Redis does not report its {name}")
        return int(found[1])

    def disk_bytes(self) -> int:
        """A part has two names for a moment, and may be deleted while we look."""
        sizes = {}
        for path in self.recording.parent.iterdir():
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                sizes[status.st_ino] = status.st_size
        return sum(sizes.values())

    def writer(self) -> str:
        for link in Path("/proc").glob("[0-9]*/fd/*"):
            with contextlib.suppress(OSError):
                if link.readlink() == self.recording and \
                        (link.parent.parent / "exe").readlink().name == measure.WRITER:
                    return link.parts[2]
        raise Failure("the writer has ended")


@dataclasses.dataclass(frozen=True)
class Observation:
    parts: int
    most_disk_bytes: int
    writer_bytes: tuple[int, int]  # The most in the second tenth of the run, and in the last.
    live_bytes: int  # In the last part alone.
    used_bytes: int  # As Redis has it.
    view_share: float  # Of a core.


@contextlib.contextmanager
def running(*command: str | Path, output: int = subprocess.DEVNULL) -> Iterator[int]:
    with subprocess.Popen(command, stdin=output, stdout=output,
                          env=os.environ | {"TERM": "xterm"}) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


@contextlib.contextmanager
def traced_redis(launcher: Path, options: Sequence[str]) -> Iterator[Service]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    with tempfile.TemporaryDirectory(prefix="heaptrace-bench-") as directory:
        recording = Path(directory).resolve() / "redis.zst"
        with running(launcher, "-q", "-o", recording, *options, "redis-server", "--bind",
                     "127.0.0.1", "--port", port, "--save", ""):
            time.sleep(SETTLING_SECONDS)
            yield Service(port, recording)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def discard_for_a_while(screen: int) -> None:
    time.sleep(0.1)
    while select.select([screen], [], [], 0)[0]:
        os.read(screen, 1 << 16)


def observe(directory: Path, options: Sequence[str], seconds: int) -> Observation:
    """`directory` has heaptrace's programs."""
    analyzer = directory / "heaptrace-analyze"
    screen, terminal = pty.openpty()
    with traced_redis(directory / "heaptrace", options) as redis, \
            running(analyzer, "--live", redis.recording, output=terminal) as view:
        writer, disk, resident = redis.writer(), [], []
        with running("redis-benchmark", "-p", redis.port, "-q", "-l", "-r", str(KEYS), "-d", "200",
                     "-t", "set,get,incr,sadd,hset,spop,mset"):
            start = time.monotonic()
            while time.monotonic() < start + seconds:
                discard_for_a_while(screen)
                disk.append(redis.disk_bytes())
                resident.append(measure.status_number(writer, "VmRSS") * 1024)
        share = cpu_seconds(view) / seconds
        time.sleep(SETTLING_SECONDS)
        used = redis.figure("used_memory")
        report = json.loads(tools.output_of(analyzer, "--format=json", redis.recording))
    os.close(screen)
    os.close(terminal)
    tenth = len(resident) // 10
    return Observation(report["parts"][0]["last"] if report["parts"] else 1, max(disk),
                       (max(resident[tenth:2 * tenth]), max(resident[-tenth:])),
                       report["totals"]["leaked_bytes"], used, share)
