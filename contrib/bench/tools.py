"""The ways to run a workload: untraced, or under one of the profilers."""
import dataclasses
import os
import shutil
import subprocess
from pathlib import Path

from catalog import Workload
from measure import Failure


@dataclasses.dataclass(frozen=True)
class Tool:
    name: str
    prefix: tuple[str, ...] = ()
    recording: Path | None = None
    companion: str = ""  # The executable that turns events into the file.

    def wrap(self, job: Workload) -> Workload:
        """Also clears the last recording away, so that no tool spends time on it."""
        if self.recording:
            self.recording.unlink(missing_ok=True)
        return Workload(self.prefix + job.command, job.env)


UNTRACED = Tool("untraced")


def find(variable: str, command: str) -> Path:
    found = shutil.which(os.environ.get(variable, command))
    if not found:
        raise Failure(f"{command} is missing: put it on PATH, or set {variable} to its path")
    return Path(found).resolve()


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def heaptrace(launcher: Path, scratch: Path, *options: str) -> Tool:
    recording = scratch / "heaptrace.zst"
    return Tool("heaptrace", (str(launcher), "-o", str(recording), *options), recording,
                "heaptrace-writer")


def heaptrack(scratch: Path) -> Tool:
    script = find("HEAPTRACK", "heaptrack")
    command: tuple[str, ...] = (str(script), "--record-only")
    if "--record-only" not in output_of(script, "--help"):
        # Before 1.5 the script opens any heaptrack_gui that is beside it. A copy has none.
        (scratch / "bin").mkdir()
        for libraries in script.parent.parent.glob("lib*"):
            (scratch / libraries.name).symlink_to(libraries)
        command = (str(shutil.copy(script, scratch / "bin")),)
    return Tool("heaptrack", (*command, "-o", str(scratch / "heaptrack")),
                scratch / "heaptrack.zst", "heaptrack_interpret")


def massif(scratch: Path) -> Tool:
    recording = scratch / "massif.out"
    return Tool("Massif", (str(find("VALGRIND", "valgrind")), "--tool=massif",
                           f"--massif-out-file={recording}"), recording)


def memcheck() -> Tool:
    return Tool("Memcheck", (str(find("VALGRIND", "valgrind")), "--leak-check=full"))


def leak_sanitizer() -> Tool:
    """Preloaded, so that it runs the same binary as the others."""
    library = output_of("gcc", "-print-file-name=liblsan.so")
    return Tool("LeakSanitizer", ("env", "LSAN_OPTIONS=exitcode=0", f"LD_PRELOAD={library}"))
