"""What the tests of mappings, stacks and residency share."""
import ctypes
import platform
import re
import subprocess

from lib import harness, support

MIB = 1 << 20
REFUSE, KILL = 0x50001, 0x80000000


def program(name):
    return harness.program(f"memory/{name}.c", "-fno-optimize-sibling-calls")


def status(output, field):
    """A figure from /proc/self/status, in bytes."""
    return int(re.search(rf"^{field}:\s+(\d+) kB", output, re.M)[1]) * 1024


def records(path="out.zst"):
    """The fields of each # line that has been written so far."""
    text = subprocess.run(["zstd", "-dc", "--", path], capture_output=True).stdout.decode()
    return [line.split(" ") for line in text.split("\n")[:-1] if line.startswith("#")]


def mapped(*arguments, cost="leaked"):
    return support.folded("--pages-as-heap", *arguments, cost=cost)


def below(stacks, *names):
    """The cost of the stacks that have all of these names, each as part of a frame's."""
    return sum(cost for stack, cost in stacks.items()
               if all(any(name in frame for frame in stack) for name in names))


def memory(*arguments):
    """The table, and its rows and their parts by name."""
    table = support.report("--memory", *arguments)["memory"]
    rows = {row["kind"]: row for row in table["rows"]}
    return table, rows | {part["name"]: part for row in table["rows"] for part in row["parts"]}


def forbid(numbers, verdict, bits=0):
    """For preexec_fn: a seccomp filter on one call, if its third argument has all these bits."""
    load, equals, masks, answer, allow = 0x20, 0x15, 0x54, 0x06, 0x7fff0000
    steps = [(load, 0, 0), (equals, 4, numbers[platform.machine()]), (load, 0, 32),
             (masks, 0, bits), (equals, 1, bits), (answer, 0, verdict), (answer, 0, allow)]
    code = (ctypes.c_uint64 * len(steps))(*(operation | skip_if_not << 24 | operand << 32
                                            for operation, skip_if_not, operand in steps))
    header = (ctypes.c_uint64 * 2)(len(steps), ctypes.addressof(code))
    prctl = ctypes.CDLL(None).prctl
    no_new_privileges, set_seccomp = 38, 22
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0 == prctl(set_seccomp, 2, header)
