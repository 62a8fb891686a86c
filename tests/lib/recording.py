"""Reads a recording without the analyzer, and as strictly as the strictest reader that we serve.

That is Turbopack's: it panics on a one-byte line, a string that overruns or a negative total, and
fails on bad UTF-8, on fields that are not lower-case hex and on any use before definition.
"""
import collections
import re
import subprocess

NUMBERS = re.compile(r"[0-9a-f]+( [0-9a-f]+)*")
CUT = "[stack cut]"
GAP = "[frames omitted]"


def numbers(text):
    assert NUMBERS.fullmatch(text), f"not lower-case hex: {text!r}"
    return [int(field, 16) for field in text.split(" ")]


class Recording:
    """With `below`, only allocations that have that function on their stack count."""

    def __init__(self, path="out.zst", below=None):
        self.below = below
        self.strings = [""]
        self.frames = [[]]  # Of each address: (function, file, line), innermost first.
        self.nodes = [(0, 0, below is None)]  # Address, parent, and whether it counts.
        self.infos = []  # Of each allocation info (an `a` record): size and node.
        self.records = collections.defaultdict(list)  # The text after "#name", "X" and so on.
        self.times = []
        self.peak_bytes = self.live_bytes = self.infos_used = 0
        unpacked = subprocess.run(["zstd", "-dc", "--", path], capture_output=True)
        assert unpacked.returncode == 0, unpacked.stderr
        self._read(unpacked.stdout.decode())

    def _read(self, text):
        assert re.match(r"v [0-9a-f]+ 3\n#heaptrace 1\n", text) and text.endswith("\n")
        events = {}  # Event lines repeat, so each is parsed once: [change, count, info, sign].
        live = peak = 0
        lines = text[:-1].split("\n")
        for line in lines:
            event = events.get(line)
            if event is None:
                if not line.startswith(("+ ", "- ")):
                    self._define(line)
                    continue
                event = events[line] = self._event(line)
            event[1] += 1
            live += event[0]
            if live > peak:
                peak = live
            assert live >= 0, "more bytes released than allocated"
        self.peak_bytes, self.live_bytes = peak, live
        self.ending = lines[-1].removeprefix("#end ") if lines[-1].startswith("#end ") else None
        self.allocated, self.live = collections.Counter(), collections.Counter()
        for _, count, info, sign in events.values():
            if self.nodes[self.infos[info][1]][2]:
                self.live[info] += sign * count
                if sign > 0:
                    self.allocated[info] += count
        assert self.infos, "no a record"
        assert min(self.live.values(), default=0) >= 0, "more blocks released than allocated"
        assert self.times == sorted(self.times)

    def _event(self, line):
        info = numbers(line[2:])[0]
        assert info < len(self.infos), line
        if line[0] == "+":
            assert info <= self.infos_used, "heaptrack_gui needs first uses in order"
            self.infos_used += info == self.infos_used
        size, node = self.infos[info]
        sign = 1 if line[0] == "+" else -1
        return [sign * size * self.nodes[node][2], 0, info, sign]

    def _define(self, line):
        assert len(line) != 1, "a one-byte line"
        kind, _, rest = line.partition(" ")
        if kind == "t":
            address, parent = numbers(rest)[:2]
            counts = any(frame[0] == self.below for frame in self.frames[address])
            self.nodes.append((address, parent, self.nodes[parent][2] or counts))
        elif kind == "a":
            size, node = numbers(rest)[:2]
            assert node < len(self.nodes), line
            self.infos.append((size, node))
        elif kind == "s":
            length, _, string = rest.partition(" ")
            assert numbers(length) == [len(string.encode())], line
            self.strings.append(string)
        elif kind == "i":
            _, module, *fields = numbers(rest)
            assert module < len(self.strings) and (len(fields) == 1 or len(fields) % 3 == 0), line
            fields += [0, 0] * (len(fields) == 1)
            self.frames.append([(self.strings[function], self.strings[file], number) for
                                function, file, number in zip(*[iter(fields)] * 3)])
        elif kind == "c":
            self.times.append(numbers(rest)[0])
        else:
            assert kind in ("", "v", "X", "I", "S", "A", "R") or kind.startswith("#"), line
            self.records[kind].append(rest)

    def stack(self, info):
        """Its frames, innermost first."""
        frames, node = [], self.infos[info][1]
        while node:
            address, node, _ = self.nodes[node]
            frames += self.frames[address] or [("", "", 0)]
        return frames

    def infos_in(self, function):
        def innermost(info):
            return self.frames[self.nodes[self.infos[info][1]][0]]
        return [info for info in self.allocated
                if any(frame[0] == function for frame in innermost(info))]

    def calls(self, function="marked_site"):
        return sum(self.allocated[info] for info in self.infos_in(function))

    def live_blocks(self, function="marked_site"):
        return sum(self.live[info] for info in self.infos_in(function))

    def callers(self, function="marked_site"):
        """Counts the function's allocations by the names on their stacks, innermost first."""
        found = collections.Counter()
        for info in self.infos_in(function):
            found[tuple(frame[0] for frame in self.stack(info))] += self.allocated[info]
        return found

    @property
    def allocations(self):
        return sum(self.allocated.values())

    @property
    def allocated_bytes(self):
        return sum(self.infos[info][0] * count for info, count in self.allocated.items())

    @property
    def command(self):
        return self.records["X"][0]
