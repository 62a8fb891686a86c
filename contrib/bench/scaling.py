"""What limits tracing on many cores: the writer's busiest thread, and the shared counter."""
import functools
import os
import statistics
from collections.abc import Iterable, Sequence

import measure
import tools
from catalog import Catalog, Workload, workload
from figures import interleave, median, table
from tools import UNTRACED, Tool

WRITER_THREADS = (1, 2, 4, 8, 16)
MODELLED_CORES = (8, 32, 128)
STAMPS_PER_ALLOCATION = 2  # With its release.
CALLS_PER_THREAD = 2_500_000


def default_threads(cores: int) -> int:
    """The most that the writer starts unless it is told otherwise."""
    return max(1, min(cores // 2, 16))


def millions_per_second(nanoseconds: float) -> str:
    return f"{1e3 / nanoseconds:.1f}"


class Scaling:
    def __init__(self, catalog: Catalog, tool: Tool, runs: int) -> None:
        self.catalog, self.tool, self.runs = catalog, tool, runs
        cores = len(os.sched_getaffinity(0))
        self.thread_counts = sorted({2**power for power in range(cores.bit_length())} | {cores})

    def traced(self, job: Workload, writer_threads: int) -> Workload:
        job = self.tool.wrap(job)
        return Workload(job.command, job.env | {"HEAPTRACE_WRITER_THREADS": str(writer_threads)})

    def thread_costs(self, job: Workload, allocations: int) -> dict[int, dict[str, float]]:
        """For each number of writer threads, the nanoseconds that each takes for an allocation."""
        rounds = [{count: measure.writer_threads(self.traced(job, count))
                   for count in WRITER_THREADS} for _ in range(self.runs)]
        return {count: {name: statistics.median(seconds[count].get(name, 0) for seconds in rounds)
                        * 1e9 / allocations for name in rounds[0][count]}
                for count in WRITER_THREADS}

    def stamp_ns(self, *arguments: object) -> float:
        command = workload(self.catalog.compiled("stamps"), *arguments).command
        return statistics.median(float(tools.output_of(*command)) for _ in range(self.runs))

    def throughput(self, threads: int) -> Sequence[object]:
        calls = threads * CALLS_PER_THREAD
        job = self.catalog.churn(threads, calls)
        ways = [functools.partial(UNTRACED.wrap, job),
                *(functools.partial(self.traced, job, count) for count in (1, 0))]
        return (threads, *(millions_per_second(median(timings).wall * 1e9 / calls)
                           for timings in interleave(ways, self.runs)),
                millions_per_second(STAMPS_PER_ALLOCATION * self.stamp_ns("race", threads)))

    def report(self, jobs: dict[str, Workload], allocations: dict[str, int]) -> None:
        costs = {name: self.thread_costs(job, allocations[name]) for name, job in jobs.items()}

        def cost_rows() -> Iterable[Sequence[object]]:
            for name in jobs:
                for count, threads in costs[name].items():
                    yield (name, count, f"{max(threads.values()):.1f}",
                           f"{sum(threads.values()):.0f}",
                           ", ".join(f"{thread.removeprefix('ht-')} {ns:.0f}"
                                     for thread, ns in threads.items() if ns >= 1))

        table("The writer's CPU time for an allocation, in ns",
              ("Workload", "Writer threads", "Busiest", "All", "Each"), cost_rows())
        table("Measured here: millions of allocations a second in churn",
              ("Program threads", "Untraced", "One writer thread", "Default writer",
               "Threads that only take stamps"), map(self.throughput, self.thread_counts))
        if len(self.thread_counts) == 1:
            return

        # A core that has the counter may take several stamps, but with many that is rare.
        counter = " to ".join(millions_per_second(STAMPS_PER_ALLOCATION * self.stamp_ns(*how))
                              for how in (("turns", 2), ("race", self.thread_counts[-1])))
        table("A model, not a measurement: ceilings in millions of allocations a second",
              ("Cores", "Writer threads", *(f"Writer, {name}" for name in jobs), "Shared counter"),
              ((cores, default_threads(cores),
                *(millions_per_second(max(costs[name][default_threads(cores)].values()))
                  for name in jobs), counter) for cores in MODELLED_CORES))
