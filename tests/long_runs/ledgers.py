"""Runs shared_ledger.c, and reads its ledgers."""
import struct
from pathlib import Path

from lib.harness import program
from long_runs.services import site

KEYS = "allocations", "allocated_bytes", "leaked_bytes"


def ledger_command(steps, largest=3000):
    return program("long_runs/shared_ledger.c"), "ledger", steps, largest


def ledgers():
    """For each thread, its totals after its latest call and before that."""
    rows = struct.iter_unpack("7q", Path("ledger").read_bytes())
    return [(row[1:4], row[4:7])[::-1 if row[0] % 2 else 1] for row in rows]


def add_up(totals):
    return tuple(map(sum, zip(*totals)))


def recorded(*arguments):
    figures = site("resize", *arguments)
    return tuple(figures.get(key, 0) for key in KEYS)
