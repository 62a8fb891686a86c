"""Interleaved runs, their statistics, and the tables that show them."""
import math
import random
import statistics
from collections.abc import Callable, Iterable, Sequence

import measure
from catalog import Workload
from measure import Timing

RESAMPLINGS = 2000


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    for row in rows:
        print(f"| {' | '.join(str(cell) for cell in row)} |", flush=True)


def megabytes(amount: float) -> str:
    return f"{amount / 1e6:.{2 if amount < 1e6 else 1}f}" if amount else ""


def ratio(value: float) -> str:
    return "lost in noise" if math.isnan(value) else f"{value:.2f}"


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the median, from order statistics; the range if there are too few."""
    ordered, count, skipped = sorted(values), len(values), 0
    while sum(math.comb(count, k) for k in range(skipped + 2)) / 2**count <= 0.025:
        skipped += 1
    return ordered[skipped], ordered[-1 - skipped]


def interleave(jobs: Sequence[Callable[[], Workload]], runs: int) -> list[list[Timing]]:
    """Each round starts with another job, so that none always follows the same one."""
    timings: list[list[Timing]] = [[] for _ in jobs]
    for first in range(runs):
        for step in range(len(jobs)):
            index = (first + step) % len(jobs)
            timings[index].append(measure.run(jobs[index]()))
    return timings


def median(timings: Sequence[Timing]) -> Timing:
    return Timing(statistics.median(timing.wall for timing in timings),
                  statistics.median(timing.cpu for timing in timings))


def added_ratio(rounds: Sequence[Sequence[float]]) -> float:
    """Each round has an untraced time and two traced ones. Divides the first's overhead by the
    second's."""
    theirs, ours = (statistics.median(times[tool] - times[0] for times in rounds)
                    for tool in (1, 2))
    return theirs / ours if ours > 0 else math.inf


def added_ratio_interval(workloads: Sequence[Sequence[Sequence[float]]]) -> tuple[float, float]:
    """A 95% interval for the geometric mean of added_ratio(), from resampling the rounds."""
    chance = random.Random(1)
    means = sorted(math.prod(max(0, added_ratio(chance.choices(rounds, k=len(rounds))))
                             for rounds in workloads) ** (1 / len(workloads))
                   for _ in range(RESAMPLINGS))
    return means[RESAMPLINGS // 40], means[-1 - RESAMPLINGS // 40]
