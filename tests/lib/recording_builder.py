"""Writes plain-text recordings whose figures a test knows."""

from pathlib import Path
from typing import NamedTuple

from lib import support

COSTS = {
    "peak": "peak_bytes",
    "allocations": "allocations",
    "allocated": "allocated_bytes",
    "temporary": "temporary",
    "temporary-bytes": "temporary_bytes",
    "leaked": "leaked_bytes",
}


class Holder(NamedTuple):
    """A root in a scan. The tree maps a stack to (bytes, blocks), and maybe the tree below it."""

    name: str
    tree: dict
    kind: str = "global"
    shared: int = 0
    thread: int = 0
    stack: str = ""


def in_hex(*numbers):
    return " ".join(f"{number:x}" for number in numbers)


class RecordingBuilder:
    """A stack is a list of addresses, outermost first, or one string of them between `;`.

    An address is frames between `|`, outermost first, and a frame is `NAME[@FILE:LINE]`.
    An address that starts with `MODULE!` is in that module. `FILE?` is an inferred file.
    """

    def __init__(self, *header, heaptrack=False):
        self.heaptrack = heaptrack
        self.lines = [
            "v 10400 3",
            *["#heaptrace 1"] * (not heaptrack),
            "X ./app",
            "I 1000 1000",
            *header,
            "a 0 0",
        ]
        self.strings, self.ips, self.traces, self.infos = {"": 0}, {}, {}, {None: 0}
        self.ticks = 0
        self.ending = "exit"

    def string(self, text):
        if text not in self.strings:
            self.strings[text] = len(self.strings)
            self.lines.append(f"s {len(text.encode(errors='surrogateescape')):x} {text}")
        return self.strings[text]

    def ip(self, address):
        if address not in self.ips:
            module, _, frames = address.rpartition("!")
            fields = [0x1000 + len(self.ips), self.string(module or "/bin/app")]
            for frame in reversed(frames.split("|") if frames else []):
                name, _, place = frame.partition("@")
                file, _, line = place.partition(":")
                fields += [self.string(name), self.string(file.removesuffix("?")), int(line or 0)]
            self.lines += ["#inferred"] * frames.endswith("?")
            self.lines.append("i " + " ".join(f"{field:x}" for field in fields))
            self.ips[address] = len(self.ips) + 1
        return self.ips[address]

    def trace(self, stack):
        parent = 0
        for address in stack.split(";") if isinstance(stack, str) else stack:
            key = (self.ip(address), parent)
            if key not in self.traces:
                self.lines.append("t {:x} {:x}".format(*key))
                self.traces[key] = len(self.traces) + 1
            parent = self.traces[key]
        return parent

    def allocate(self, stack, size, thread=1, requested=None):
        """Returns the block, for release."""
        key = (size, self.trace(stack)) + ((requested,) if requested else ())
        if key not in self.infos:
            self.infos[key] = len(self.infos)
            self.lines.append("a " + " ".join(f"{field:x}" for field in key))
        self.event("+", self.infos[key], thread)
        return self.infos[key], self.ticks, thread

    def release(self, block, thread=None, temporary=0):
        info, born, owner = block
        self.event("-", info, self.ticks - born, thread or owner, *[owner, 1][: 1 + temporary])

    def event(self, sign, *fields):
        fields = fields[:1] if self.heaptrack else fields
        self.lines.append(" ".join([sign, *(f"{field:x}" for field in fields)]))

    def tick(self, ms, mark=None):
        self.ticks += 1
        self.lines += [f"c {ms:x}", f"#mark {mark}" if mark else "R 100"]

    def scan(self, lost=None, holders=(), cause="exit", pause_us=2000):
        """`lost` maps a stack to (bytes, blocks), which indirect bytes and blocks may follow."""
        records, total = [], [0, 0]
        for stack, amounts in (lost or {}).items():
            amounts = (*amounts, 0, 0)[:4]
            records.append(f"#unreachable {in_hex(self.trace(stack), *amounts)}")
            total = [total[0] + sum(amounts[::2]), total[1] + sum(amounts[1::2])]
        for holder in holders:
            held, nodes = self.held(holder.tree, 1)
            trace = self.trace(holder.stack) if holder.stack else 0
            fields = in_hex(holder.shared, holder.thread, trace, *held)
            records += [f"#holder {holder.kind} {fields} {holder.name}".strip(), *nodes]
            total = [total[0] + held[0], total[1] + held[1]]
        self.lines += [f"#scan {cause} {in_hex(pause_us, *total)}", *records, "#scan-end"]

    def held(self, tree, depth):
        records, total = [], [0, 0]
        for stack, (size, blocks, *below) in tree.items():
            held, nodes = self.held(below[0] if below else {}, depth + 1)
            held = [held[0] + size, held[1] + blocks]
            records += [f"#held {in_hex(depth, self.trace(stack), *held, size, blocks)}", *nodes]
            total = [total[0] + held[0], total[1] + held[1]]
        return total, records

    def text(self):
        end = ["", "# strings: 0", "# ips: 0"] if self.heaptrack else [f"#end {self.ending}"]
        return "\n".join(self.lines + end) + "\n"

    def save(self, path="out.zst"):
        Path(path).write_text(self.text(), errors="surrogateescape")
        return path


def leaks(stacks, path="out.zst", **options):
    """Saves a recording in which each stack leaks its number of bytes."""
    recording = RecordingBuilder(**options)
    for stack, size in stacks.items():
        recording.allocate(stack, size)
    return recording.save(path)


def stacks(*arguments, cost="leaked", **options):
    """The folded output, as a map from `outer;inner` to the cost."""
    lines = support.analyze("--format=folded", f"--cost={cost}", *arguments, **options).splitlines()
    return {stack: int(amount) for stack, amount in (line.rsplit(" ", 1) for line in lines)}


def refusal(*arguments, status=1, **options):
    """The one line that a failing command prints."""
    result = support.run(support.ANALYZER, *arguments, status=status, **options)
    assert result.stdout == "" and result.stderr.count("\n") == 1, result.stderr
    return result.stderr
