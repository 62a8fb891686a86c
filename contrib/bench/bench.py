"""Measures heaptrace against untraced runs, heaptrack and Valgrind, and prints Markdown tables.

Runs are interleaved, figures are medians, and a run lasts until its file is complete.
HEAPTRACK, VALGRIND and RUFF name those programs if they are not on PATH.
"""
import argparse
import ast
import dataclasses
import functools
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import measure
import scaling
import service
import tools
from catalog import INTERPRETERS, STANDARD, Catalog, Workload, workload
from figures import (added_ratio, added_ratio_interval, interleave, median, median_interval,
                     megabytes, ratio, table)
from measure import Failure
from tools import UNTRACED, Tool

CHURN_CALLS = 5_000_000


@dataclasses.dataclass(frozen=True)
class Result:
    wall: float
    cpu: float
    program_bytes: int
    companion_bytes: int
    file_bytes: int
    walls: list[float]  # Of each round.


def executable_name(job: Workload) -> str:
    found = shutil.which(job.command[0])
    if not found:
        raise Failure(f"{job.command[0]} is missing: ./bootstrap check installs it")
    return Path(found).resolve().name


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.catalog = Catalog(scratch)
        self.launcher: Path = options.bin / "heaptrace"
        self.analyzer: Path = options.bin / "heaptrace-analyze"
        self.heaptrace = tools.heaptrace(self.launcher, scratch)

    @functools.cached_property
    def heaptrack(self) -> Tool:
        tool = tools.heaptrack(self.scratch)
        print(f"\nCompared with {tools.output_of(tool.prefix[0], '--version')}.")
        return tool

    def tracers(self) -> list[Tool]:
        return [self.heaptrace] if self.options.no_heaptrack else [self.heaptrack, self.heaptrace]

    def chosen(self, names: Sequence[str] = STANDARD) -> list[tuple[str, Workload]]:
        return [(name, self.catalog.standard(name)) for name in names if name in self.options.only]

    def report(self) -> dict[str, Any]:
        """That of heaptrace's last recording. One that lacks events would be cheap, and wrong."""
        report = json.loads(tools.output_of(self.analyzer, "--format=json",
                                            str(self.heaptrace.recording)))
        if not report["complete"]:
            raise Failure(f"heaptrace's recording is incomplete: {report['warnings']}")
        return dict(report)

    def totals(self) -> dict[str, int]:
        return dict(self.report()["totals"])

    def pause_seconds(self) -> float:
        scan = self.report()["scans"][-1]
        if scan["refusal"]:
            raise Failure(f"there was no scan: {scan['refusal']}")
        return float(scan["pause_us"]) / 1e6

    def compare(self, job: Workload, tracers: Sequence[Tool]) -> dict[str, Result]:
        """The runs that measure memory come first, and so warm the caches."""
        ways, program = [UNTRACED, *tracers], executable_name(job)
        peaks = [measure.peak_memory(tool.wrap(job)) for tool in ways]
        timings = interleave([functools.partial(tool.wrap, job) for tool in ways],
                             self.options.runs)
        return {tool.name: Result(median(runs).wall, median(runs).cpu, peak.get(program, 0),
                                  peak.get(tool.companion, 0),
                                  tool.recording.stat().st_size if tool.recording else 0,
                                  [timing.wall for timing in runs])
                for tool, peak, runs in zip(ways, peaks, timings)}

    def costs(self, title: str, jobs: Sequence[tuple[str, Workload]],
              tracers: Sequence[Tool]) -> dict[str, dict[str, Result]]:
        results: dict[str, dict[str, Result]] = {}

        def rows() -> Iterable[Sequence[object]]:
            for name, job in jobs:
                results[name] = self.compare(job, tracers)
                label = f"{name} ({self.totals()['allocations']:,} allocations)"
                for tool, result in results[name].items():
                    yield (label if tool == UNTRACED.name else "", tool, f"{result.wall:.3f}",
                           ratio(result.wall / results[name][UNTRACED.name].wall),
                           f"{result.cpu:.3f}", megabytes(result.program_bytes),
                           megabytes(result.companion_bytes), megabytes(result.file_bytes))

        table(title, ("Workload", "Tool", "Wall s", "× untraced", "CPU s", "Program MB",
                      "Writer or interpreter MB", "File MB"), rows())
        return results

    def against_heaptrack(self, title: str, jobs: Sequence[tuple[str, Workload]]) -> None:
        results = self.costs(title, jobs, self.tracers())
        if self.options.no_heaptrack:
            return

        def rounds(name: str) -> list[Sequence[float]]:
            return list(zip(*(results[name][tool].walls
                              for tool in ("untraced", "heaptrack", "heaptrace"))))

        def ratios(name: str) -> list[float]:
            plain, theirs, ours = (results[name][tool]
                                   for tool in ("untraced", "heaptrack", "heaptrace"))
            pairs = ((added_ratio(rounds(name)), 1),
                     (theirs.cpu - plain.cpu, ours.cpu - plain.cpu),
                     (theirs.companion_bytes, ours.companion_bytes),
                     (theirs.file_bytes, ours.file_bytes))
            return [above / below if min(above, below) > 0 else math.nan for above, below in pairs]

        def row(label: str, names: Sequence[str]) -> Sequence[object]:
            wall, *others = (ratio(statistics.geometric_mean(column))
                             for column in zip(*map(ratios, names)))
            interval = added_ratio_interval([rounds(name) for name in names])
            return label, wall, " to ".join(map(ratio, interval)), *others

        rows = [row(name, [name]) for name in results]
        if len(rows) > 1:
            rows.append(row("geometric mean", list(results)))
        table(f"{title}: heaptrack divided by heaptrace",
              ("Workload", "Added wall time", "95% interval", "Added CPU time", "Writer memory",
               "File size"), rows)

    def per_allocation(self, title: str, sizes: dict[str, tuple[int, int]]) -> None:
        """Sizes are churn's threads and allocations."""
        results = self.costs(title, [(name, self.catalog.churn(*size))
                                     for name, size in sizes.items()], [self.heaptrace])
        added = {name: ((result["heaptrace"].wall - result["untraced"].wall) / sizes[name][1],
                        (result["heaptrace"].cpu - result["untraced"].cpu) / sizes[name][1])
                 for name, result in results.items()}
        first_wall, first_cpu = next(iter(added.values()))
        table(f"{title}: added per allocation",
              ("Workload", "Wall ns", "× first", "CPU ns", "× first"),
              ((name, f"{wall * 1e9:.0f}", ratio(wall / first_wall), f"{cpu * 1e9:.0f}",
                ratio(cpu / first_cpu)) for name, (wall, cpu) in added.items()))

    def part_workloads(self) -> None:
        self.against_heaptrack("Workloads", self.chosen())

    def part_interpreters(self) -> None:
        self.against_heaptrack("Interpreters with large heaps",
                               [(name, self.catalog.interpreter(name)) for name in INTERPRETERS])

    def ruff(self, *options: str) -> Workload:
        return workload(tools.find("RUFF", "ruff"), "check", "--isolated", "--no-cache",
                        "--exit-zero", "--quiet", Path(ast.__file__).parent, *options)

    def part_ruff(self) -> None:
        sampler = tools.heaptrace(self.launcher, self.scratch, "--sample", "512K")
        ways = {"in full": self.heaptrace, "--sample 512K": sampler}

        def rows() -> Iterable[Sequence[object]]:
            for name, job in ("default rules", self.ruff()), ("all", self.ruff("--select=ALL")):
                measure.run(self.heaptrace.wrap(job))
                label = f"{name} ({self.totals()['allocations']:,} allocations)"
                plain, *traced = interleave([functools.partial(tool.wrap, job) for tool in
                                             (UNTRACED, *ways.values())], self.options.pairs)
                for way, timings in zip(ways, traced):
                    factors = [ours.wall / base.wall for base, ours in zip(plain, timings)]
                    yield (label, way, f"{median(plain).wall:.2f}", f"{median(timings).wall:.2f}",
                           ratio(statistics.median(factors)),
                           " to ".join(map(ratio, median_interval(factors))))

        version = tools.output_of(self.ruff().command[0], "--version")
        table(f"{version} on Python's standard library, {self.options.pairs} interleaved rounds",
              ("Rules", "Traced", "Untraced s", "Traced s", "Median factor", "95% interval"),
              rows())

    def part_cores(self) -> None:
        jobs = {"churn8": self.catalog.standard("churn8"), "ruff": self.ruff("--select=ALL")}
        allocations = {}
        for name, job in jobs.items():
            measure.run(self.heaptrace.wrap(job))
            allocations[name] = self.totals()["allocations"]
        scaling.Scaling(self.catalog, self.heaptrace, self.options.runs).report(jobs, allocations)

    def part_threads(self) -> None:
        self.per_allocation("Threads", {f"{count} threads": (count, CHURN_CALLS)
                                        for count in (2, 64)})

    def part_long(self) -> None:
        self.per_allocation("Ten times the allocations", {"churn1": (1, CHURN_CALLS),
                                                          "churn1 × 10": (1, 10 * CHURN_CALLS)})

    def part_deep(self) -> None:
        self.against_heaptrack("A deep stack (heaptrack keeps 62 frames)",
                               [("500 frames", self.catalog.churn(1, CHURN_CALLS, 500))])

    def part_live(self) -> None:
        self.against_heaptrack("Many live blocks",
                               [("20 million blocks", self.catalog.held_blocks(20_000_000, 16))])

    def part_idle(self) -> None:
        seconds = 10

        def row(tool: Tool) -> Sequence[object]:
            brief, idle = (measure.run(tool.wrap(self.catalog.held_blocks(1000, 64, pause)))
                           for pause in (1, 1 + seconds))
            return tool.name, f"{100 * (idle.cpu - brief.cpu) / seconds:.2f}"

        table(f"An idle program, over {seconds} s", ("Tool", "% of a core"),
              map(row, self.tracers()))

    def part_ls(self) -> None:
        ways = [UNTRACED, *self.tracers()]
        timings = interleave([functools.partial(tool.wrap, workload("ls", "/")) for tool in ways],
                             self.options.pairs)
        table("Start-up: ls", ("Tool", "Wall ms", "CPU ms"),
              ((tool.name, f"{timing.wall * 1e3:.1f}", f"{timing.cpu * 1e3:.1f}")
               for tool, timing in zip(ways, map(median, timings))))

    def part_sample(self) -> None:
        sampler = tools.heaptrace(self.launcher, self.scratch, "--sample", "512K")

        def overhead(name: str, job: Workload) -> Sequence[object]:
            measure.run(sampler.wrap(job))
            plain, sampled = interleave([lambda: job, lambda: sampler.wrap(job)],
                                        self.options.pairs)
            percents = [100 * (ours.wall / base.wall - 1) for base, ours in zip(plain, sampled)]
            low, high = median_interval(percents)
            return (name, f"{median(plain).wall:.3f}", f"{median(sampled).wall:.3f}",
                    f"{statistics.median(percents):+.1f}%", f"{low:+.1f}% to {high:+.1f}%")

        def estimate(size: int) -> Sequence[object]:
            measure.run(sampler.wrap(self.catalog.held_blocks(10**9 // size, size)))
            peak = self.totals()["peak_bytes"]
            return size, megabytes(peak), f"{100 * (peak / 10**9 - 1):+.1f}%"

        table(f"--sample 512K, {self.options.pairs} interleaved pairs",
              ("Workload", "Untraced s", "Sampled s", "Median overhead", "95% interval"),
              (overhead(*item) for item in self.chosen(("clang", "sqlite", "python"))))
        table("--sample 512K: a peak of 1,000 MB", ("Block bytes", "Estimate MB", "Error"),
              map(estimate, (100, 10_000, 1_000_000)))

    def part_analyzer(self) -> None:
        printer = tools.find("HEAPTRACK", "heaptrack").with_name("heaptrack_print")
        readers = [workload(reader, self.heaptrace.recording)
                   for reader in (printer, self.analyzer)]
        speedups = []

        def rows() -> Iterable[Sequence[object]]:
            for name, job in self.chosen():
                measure.run(self.heaptrace.wrap(job))
                peaks = [measure.peak_memory(reader).get(executable_name(reader), 0)
                         for reader in readers]
                theirs, ours = map(median, interleave(
                    [functools.partial(UNTRACED.wrap, reader) for reader in readers],
                    self.options.runs))
                speedups.append(theirs.wall / ours.wall)
                yield (name, f"{theirs.wall:.3f}", f"{ours.wall:.3f}", ratio(speedups[-1]),
                       *map(megabytes, peaks))
            yield "geometric mean", "", "", ratio(statistics.geometric_mean(speedups)), "", ""

        table(f"Default reports of the same files, against {tools.output_of(printer, '-v')}",
              ("Workload", "heaptrack_print s", "heaptrace-analyze s", "× faster",
               "heaptrack_print MB", "heaptrace-analyze MB"), rows())

    def part_leaks(self) -> None:
        blocks = 10_000_000
        job = workload(self.catalog.compiled("linked_blocks"), blocks)
        ways = [tools.heaptrace(self.launcher, self.scratch, f"--leaks={setting}")
                for setting in ("no", "yes")]
        results = self.compare(job, [dataclasses.replace(ways[0], name="heaptrace, no scan"),
                                     tools.leak_sanitizer(), ways[1]])
        measure.run(ways[1].wrap(job))
        pause = self.pause_seconds()
        if self.totals()["unreachable_blocks"] < 0.98 * blocks / 1000:
            raise Failure("the scan has missed leaks")
        rows = [(name, f"{result.wall:.2f}", megabytes(result.program_bytes),
                 megabytes(result.companion_bytes)) for name, result in results.items()]
        rows.append(("Memcheck (one run)", f"{measure.run(tools.memcheck().wrap(job)).wall:.2f}",
                     "", ""))
        table(f"Leaks among {blocks:,} blocks, with a pause of {pause:.2f} s",
              ("Tool", "Wall s", "Program MB", "Writer MB"), rows)

    def part_forks(self) -> None:
        count = 200
        job = workload(self.catalog.compiled("forks"), count)
        ways = [UNTRACED, tools.heaptrace(self.launcher, self.scratch, "--follow-children")]
        timings = interleave([functools.partial(tool.wrap, job) for tool in ways],
                             self.options.runs)
        table(f"Following {count} forks: the time of each", ("Tool", "Wall ms", "CPU ms"),
              ((tool.name, f"{timing.wall * 1e3 / count:.1f}", f"{timing.cpu * 1e3 / count:.1f}")
               for tool, timing in zip(ways, map(median, timings))))

    def part_service(self) -> None:
        def row(options: str) -> Sequence[object]:
            seconds = self.options.seconds // (1 if "--rotate" in options else 10)
            seen = service.observe(self.options.bin, options.split(), seconds)
            return (options, seconds, seen.parts, megabytes(seen.most_disk_bytes),
                    ", ".join(map(megabytes, seen.writer_bytes)),
                    f"{seen.live_bytes / seen.used_bytes:.1%} of {megabytes(seen.used_bytes)}",
                    f"{seen.view_share:.1%}")

        table("Redis under redis-benchmark",
              ("Options", "Seconds", "Parts", "Most disk MB", "Writer MB early, late",
               "Last part's heap, of used_memory MB", "Live view, of a core"),
              map(row, ("", "--rotate 1M --keep 4", "--sample 64K",
                        "--sample 64K --rotate 3s --keep 4")))

    def part_window(self) -> None:
        parts, directory = 100, Path(tempfile.mkdtemp(dir=self.scratch))
        rotating = tools.heaptrace(self.launcher, directory, "--rotate=1M", f"--keep={parts - 1}")
        measure.run(rotating.wrap(self.catalog.churn(1, 6 * CHURN_CALLS)))
        path, last = rotating.recording, max(directory.glob("*.part*"))
        span = json.loads(tools.output_of(self.analyzer, "--format=json", last))["parts"][0]
        questions = {"all parts": ("--all-parts",), "a window in the last finished part": (
            "--all-parts", f"--from={span['from_ms'] + 10}ms", f"--to={span['to_ms'] - 1}ms")}
        timings = interleave([functools.partial(workload, self.analyzer, path, *words)
                              for words in questions.values()], self.options.runs)
        table(f"A recording of {min(span['last'] + 1, parts)} parts", ("Report on", "Wall ms"),
              ((name, f"{timing.wall * 1e3:.0f}")
               for name, timing in zip(questions, map(median, timings))))

    def part_scan(self) -> None:
        unscanned = tools.heaptrace(self.launcher, self.scratch, "--leaks=no")

        def row(name: str, job: Workload) -> Sequence[object]:
            without, scanned = interleave([functools.partial(tool.wrap, job) for tool in
                                           (unscanned, self.heaptrace)], self.options.pairs)
            percents = [100 * (ours.wall / base.wall - 1) for base, ours in zip(without, scanned)]
            low, high = median_interval(percents)
            measure.run(self.heaptrace.wrap(job))
            return (name, f"{median(scanned).wall:.3f}", f"{1000 * self.pause_seconds():.1f}",
                    f"{statistics.median(percents):+.1f}%", f"{low:+.1f}% to {high:+.1f}%")

        table(f"The default scan for leaks, {self.options.pairs} interleaved pairs",
              ("Workload", "Traced s", "Pause ms", "Median cost", "95% interval"),
              (row(*item) for item in self.chosen()))

    def part_massif(self) -> None:
        ways = [UNTRACED, self.heaptrace, tools.massif(self.scratch)]
        table("Massif for scale: wall seconds of one run",
              ("Workload", *(tool.name for tool in ways)),
              ((name, *(f"{measure.run(tool.wrap(job)).wall:.2f}" for tool in ways))
               for name, job in self.chosen()))


PARTS = [name.removeprefix("part_") for name in vars(Bench) if name.startswith("part_")]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["workloads"], metavar="PART",
                        help=f"all, or any of: {', '.join(PARTS)} (default: workloads)")
    parser.add_argument("--bin", type=lambda path: Path(path).resolve(), default="build",
                        help="the directory that holds heaptrace (default: build)")
    parser.add_argument("--runs", type=int, default=5, help="runs of each command (default: 5)")
    parser.add_argument("--pairs", type=int, default=21,
                        help="runs for the parts ruff, sample, scan and ls (default: 21)")
    parser.add_argument("--seconds", type=int, default=600,
                        help="how long the part service rotates (default: 600)")
    parser.add_argument("--only", type=lambda names: names.split(","), default=STANDARD,
                        metavar="NAMES", help=f"some of: {','.join(STANDARD)}")
    parser.add_argument("--no-heaptrack", action="store_true",
                        help="compare tracing with untraced runs only")
    options = parser.parse_args()
    for name in (set(options.parts) - {"all", *PARTS}) | (set(options.only) - set(STANDARD)):
        parser.error(f"there is no part or workload named '{name}'")
    if options.seconds < 20:
        parser.error("--seconds must be at least 20")
    if min(options.runs, options.pairs) < 1:
        parser.error("--runs and --pairs must be at least 1")
    return options


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.split(":")[1].strip() for line in lines if line.startswith("model name")),
                os.uname().machine)


def main() -> int:
    options = parse_options()
    failed = False
    with tempfile.TemporaryDirectory(prefix="heaptrace-bench-") as scratch:
        measure.adopt_orphans()
        bench = Bench(options, Path(scratch))
        print(f"{len(os.sched_getaffinity(0))} cores of {processor()}; "
              f"medians of {options.runs} interleaved runs.")
        for part in PARTS if "all" in options.parts else options.parts:
            try:
                getattr(bench, f"part_{part}")()
            except (Failure, OSError, subprocess.CalledProcessError) as failure:
                print(f"bench: {part}: {failure}", file=sys.stderr)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
