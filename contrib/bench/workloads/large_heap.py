"""Keeps N records and replaces them at random. Run with PYTHONMALLOC=malloc."""
import random
import sys


def record(number: int) -> dict[str, object]:
    return {"name": f"user{number}", "tags": [number, str(number % 1000)]}


count, chance = int(sys.argv[1]), random.Random(1)
records = {f"key{number}": record(number) for number in range(count)}
for number in range(count):
    records[f"key{chance.randrange(count)}"] = record(number)
print(len(records))
