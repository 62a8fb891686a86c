"""Finds the product under test, builds programs and runs them.

HT_PREFIX names an installed tree; otherwise HT_BUILD_DIR (default: build/) names a build tree.
"""
import json
import os
import subprocess
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
SOURCE = TESTS.parent
TIMEOUT = 120

if "HT_PREFIX" in os.environ:
    PREFIX = Path(os.environ["HT_PREFIX"]).resolve()
    BIN = PREFIX / "bin"
    SHIM = next(PREFIX.glob("lib*/**/libheaptrace.so"))
else:
    BIN = Path(os.environ.get("HT_BUILD_DIR", SOURCE / "build")).resolve()
    SHIM = BIN / ".libs" / "libheaptrace.so"
LAUNCHER = BIN / "heaptrace"
ANALYZER = BIN / "heaptrace-analyze"


def environment(**settings):
    """The caller's environment without its heaptrace settings, plus the given ones."""
    ours = ("HEAPTRACE_", "COLLAPSE_CRATES", "EXPAND_", "DUMP_HEAPTRACK", "LD_PRELOAD")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return kept | {name: str(value) for name, value in settings.items()}


def run(*command, status=0, env=None, timeout=TIMEOUT, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], env=environment(**(env or {})),
                            capture_output=True, text=True, errors="surrogateescape",
                            timeout=timeout, **options)
    assert status is None or result.returncode == status, result.stderr
    return result


def build(source, *flags, output=None, compiler=None):
    """Compiles a file, named relative to tests/, into the current directory."""
    source = TESTS / source
    output = Path(output or source.stem).resolve()
    compiler = compiler or ("g++" if source.suffix == ".cpp" else "gcc")
    run(compiler, "-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{SOURCE}", source, "-o", output,
        *flags)
    return output


def trace(*command, env=None, **options):
    """Runs a command under the bare shim; the recording is out.zst."""
    return run(*command, env={"LD_PRELOAD": SHIM} | (env or {}), **options)


def analyze(*arguments, **options):
    return run(ANALYZER, *arguments, **options).stdout


def report(*arguments, **options):
    return json.loads(analyze("--format=json", *arguments, **options))


def folded(*arguments, cost="allocations"):
    """Maps each stack, a tuple of names with the outermost first, to its cost."""
    stacks = {}
    for line in analyze("--format=folded", f"--cost={cost}", *arguments).splitlines():
        frames, amount = line.rsplit(" ", 1)
        stack = tuple(frames.split(";"))
        stacks[stack] = stacks.get(stack, 0) + int(amount)
    return stacks
