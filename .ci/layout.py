"""Checks the layout that docs/architecture.md states.

usage: layout.py [FILE...] -- run in the root, with the names of all source files on standard input.
Includes are checked in the given files. Folder sizes and type names are checked in all.
"""
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from os.path import basename, dirname, isdir, isfile, join, normpath
from pathlib import Path

PAGE = "docs/architecture.md"
MAX_SOURCE_FILES = 30
# A folder of one of these may be included only from within the same program.
PROGRAMS = ("analyzer/", "preload/shim/", "preload/writer/", "preload/launcher/")
PRODUCT = (*PROGRAMS, "common/", "include/", "preload/")

PROCESSOR_SUFFIX = re.compile(r"_(x86_64|aarch64)(?=\.)")
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<](.+?)[">]', re.M)
PYTHON_IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t]+(\w+)", re.M)
COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"', re.S)
ATTRIBUTE = re.compile(r"__attribute__\(\((?:[^()]|\([^()]*\))*\)\)")
TYPE_DEFINITIONS = (
    re.compile(r"\b(?:struct|union|enum|class)\s+(\w+)\s*\{"),
    re.compile(r"^typedef [^;{]*\{.*?^\} (\w+);", re.M | re.S),
    re.compile(r"^typedef [^;{(]*?(?:\(\*)?(\w+)\)?\s*[(;]", re.M),
)


def read(path: str) -> str:
    return Path(path).read_text(errors="replace")


def stated_order() -> list[str]:
    """The folders that begin a row of one of the page's tables, from the top."""
    return re.findall(r"^\| `([\w/]+)/` \|", read(PAGE), re.M)


def program_of(folder: str) -> str | None:
    return next((program for program in PROGRAMS if f"{folder}/".startswith(program)), None)


def objection(user: str, used: str, order: list[str]) -> str | None:
    """Why a file in the folder `user` may not include one in `used`, if it may not."""
    if user == used:
        return None
    if not f"{used}/".startswith(PRODUCT):
        is_own = used.split("/")[:2] == user.split("/")[:2] and user.startswith(f"{used}/")
        is_shared = user.startswith("tests/") and f"{used}/".startswith("tests/lib/")
        return None if is_own or is_shared else "what tests share belongs in tests/lib/"
    if user not in order or used not in order:
        return None
    if program_of(used) not in (None, program_of(user)):
        return f"{used}/ is private to another program; move what they share to common/"
    if order.index(used) > order.index(user):
        return f"{used}/ comes after {user}/ in {PAGE}; move the code down, or use a callback"
    return None


def dependencies(path: str) -> Iterator[tuple[int, str, str]]:
    """The line, name and folder of each of our own files that this one includes or imports."""
    text = read(path)
    is_python = path.endswith(".py")
    for match in (PYTHON_IMPORT if is_python else INCLUDE).finditer(text):
        line, name = text.count("\n", 0, match.start()) + 1, match[1]
        if is_python:
            if path.startswith("tests/") and isdir(f"tests/{name}") and \
                    name not in sys.stdlib_module_names:
                yield line, name, f"tests/{name}"
            continue
        places = (normpath(join(base, name)) for base in (dirname(path), ".", "include"))
        if target := next(filter(isfile, places), None):
            yield line, name, dirname(target)


def check_includes(paths: list[str], order: list[str]) -> Iterator[str]:
    for path in paths:
        for line, name, used in dependencies(path):
            if reason := objection(dirname(path), used, order):
                yield f"{path}:{line}: may not use {name}: {reason}"


def check_folders(sources: list[str], order: list[str]) -> Iterator[str]:
    sizes = Counter(dirname(path) for path in sources)
    for folder, size in sorted(sizes.items()):
        if size > MAX_SOURCE_FILES:
            yield f"{folder}/: {size} source files are more than {MAX_SOURCE_FILES}; split it"
    with_c = {dirname(path) for path in sources if path.endswith((".c", ".h", ".S"))}
    for folder in sorted(with_c - set(order)):
        if f"{folder}/".startswith(PRODUCT):
            yield f"{folder}/: has no place in the order of folders; add a row to {PAGE}"
    for folder in order:
        if folder not in sizes:
            yield f"{PAGE}: lists {folder}/, which has no source file; remove the row"


def check_type_names(sources: list[str]) -> Iterator[str]:
    definitions = defaultdict(set)
    for path in sources:
        if path.endswith((".c", ".h", ".cpp")):
            code = ATTRIBUTE.sub("", COMMENT_OR_STRING.sub("", read(path)))
            for pattern in TYPE_DEFINITIONS:
                for name in pattern.findall(code):
                    definitions[name].add(path)
    # A type may be defined once for each processor: in NAME.h, and in NAME_x86_64.h.
    for name, paths in sorted(definitions.items()):
        general = {path for path in paths if not PROCESSOR_SUFFIX.search(path)}
        if len(general) > 1 or len({PROCESSOR_SUFFIX.sub("", basename(path))
                                    for path in paths}) > 1:
            yield f"{' and '.join(sorted(paths))}: each defines a type {name}; rename one"


def main() -> int:
    sources = list(filter(isfile, sys.stdin.read().splitlines()))
    order = stated_order()
    faults = [*check_includes(sys.argv[1:], order), *check_folders(sources, order),
              *check_type_names(sources)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
