"""Puts the page's figures and the JSON report's into one form, so that tests can compare them."""
from pathlib import PurePath
from urllib.parse import urlencode

from lib import support

COSTS = {"Peak": "peak_bytes", "Calls": "allocations", "Allocated": "allocated_bytes",
         "Temporary": "temporary", "Temporary bytes": "temporary_bytes", "Leaked": "leaked_bytes"}
COLUMNS = [key for key in COSTS.values() if key != "temporary_bytes"]


def address(**choices):
    return "#" + urlencode(choices)


def place_of(row):
    """The file and line of a row of either report, without directories."""
    if not row.get("file"):
        return PurePath(row.get("place", "")).name
    line = f":{row['line']}" * (row["line"] > 0)
    return PurePath(row["file"]).name + line + "?" * row.get("inferred", False)


def paths(rows, keys=COLUMNS):
    """Maps the path to each row of a tree, listed parents first, to its costs."""
    found, path = {}, []
    for row in rows:
        path[row["depth"]:] = [(row["name"], place_of(row))]
        assert tuple(path) not in found
        found[tuple(path)] = [row[key] for key in keys]
    return found


def whole_tree(page, keys=COLUMNS):
    page.run("document.getElementById('tab-tree').click()")
    page.find("#tree tbody tr").send_keys("*")
    return paths(page.rows("#tree"), keys)


def json_tree(*arguments, keys=COLUMNS):
    return paths(support.report("--threshold=0", *arguments)["tree"], keys)
