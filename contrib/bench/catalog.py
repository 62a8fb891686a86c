"""The workloads: how each is built and run. The benchmark and the tests share them."""
import dataclasses
import functools
import os
import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "workloads"
STANDARD = ("churn1", "churn8", "python", "clang", "sqlite", "rayon")
INTERPRETERS = ("python", "perl")

# The same work as large_heap.py's.
LARGE_HEAP_IN_PERL = """
    sub record { my $n = shift; return { name => "user$n", tags => [$n, "" . $n % 1000] } }
    my $count = shift; my %records; srand 1;
    $records{"key$_"} = record($_) for 0 .. $count - 1;
    $records{"key" . int rand $count} = record($_) for 0 .. $count - 1;
    print scalar(keys %records), "\\n";
"""


@dataclasses.dataclass(frozen=True)
class Workload:
    command: tuple[str, ...]
    env: dict[str, str] = dataclasses.field(default_factory=dict)


def workload(*words: object, **env: str) -> Workload:
    return Workload(tuple(str(word) for word in words), env)


class Catalog:
    """Builds each program in `directory` when it is first asked for."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    @functools.cache
    def compiled(self, name: str) -> Path:
        program = self.directory / name
        subprocess.run(["gcc", "-O2", "-g", "-fno-optimize-sibling-calls", "-pthread",
                        SOURCES / f"{name}.c", "-o", program], check=True)
        return program

    @functools.cached_property
    def wordcount(self) -> Path:
        # Cargo writes a lock file beside the manifest, so it gets a copy.
        for name in ("Cargo.toml", ".cargo/config.toml", "src/main.rs"):
            copy = self.directory / "wordcount" / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not copy.exists():
                copy.write_bytes((SOURCES / "wordcount" / name).read_bytes())
        subprocess.run(["cargo", "build", "--quiet", "--release", "--offline", "--target-dir",
                        "target"], cwd=self.directory / "wordcount", check=True)
        return self.directory / "wordcount/target/release/wordcount"

    def churn(self, threads: int, allocations: int, depth: int = 24) -> Workload:
        return workload(self.compiled("churn"), threads, allocations // threads, depth)

    def held_blocks(self, blocks: int, size: int, idle_seconds: int = 0) -> Workload:
        return workload(self.compiled("held_blocks"), blocks, size, idle_seconds)

    def interpreter(self, name: str) -> Workload:
        """One of INTERPRETERS, with a heap of some hundred megabytes."""
        if name == "perl":
            return workload("perl", "-e", LARGE_HEAP_IN_PERL, 600_000)
        return workload(sys.executable, SOURCES / "large_heap.py", 400_000, PYTHONMALLOC="malloc")

    def standard(self, name: str, scale: float = 1) -> Workload:
        """One of STANDARD. A scale below 1 shortens all but clang."""
        if name in ("churn1", "churn8"):
            return self.churn(int(name[-1]), round(5_000_000 * scale))
        if name == "python":
            return workload(sys.executable, SOURCES / "parse_stdlib.py", round(150 * scale),
                            PYTHONMALLOC="malloc")
        if name == "rayon":
            return workload(self.wordcount, round(10_000 * scale))
        if name == "sqlite":
            script = self.directory / "index.sql"
            script.write_text((SOURCES / "index.sql").read_text()
                              .replace("400000", str(round(400_000 * scale))))
            return workload("sqlite3", "-init", script, ":memory:", ".quit")
        return workload("clang++", "-O1", "-c", SOURCES / "templates.cpp", "-o", os.devnull)
