"""Recordings to draw: some written line by line, so that their figures are known, and real ones."""
import functools
import random
import sys
from pathlib import Path

from lib import support
from lib.harness import shared_directory

sys.path.insert(0, str(support.SOURCE / "contrib/bench"))
import catalog  # noqa: E402

# As they are written to a recording, and as a reader must see them.
HOSTILE = {
    b"</script><img src=x onerror=alert(1)>": "</script><img src=x onerror=alert(1)>",
    b"say \"it's\" \\ &amp; ]]> <!-- @DATA@": "say \"it's\" \\ &amp; ]]> <!-- @DATA@",
    b"bad\xff\xc3 \x1b[2J caf\xc3\xa9": "bad\\xff\\xc3 \\x1b[2J café",
}


class ExampleBuilder:
    """Writes a recording. A stack is its frames between spaces, each NAME or NAME@LINE."""

    def __init__(self, command=b"./shop --busy"):
        self.lines = [b"v 10400 3", b"#heaptrace 1", b"X " + command, b"I 1000 100000"]
        self.numbers = {kind: {} for kind in "sita"}
        self.define("a", 0, 0)

    def add(self, line):
        self.lines.append(line if isinstance(line, bytes) else line.encode())

    def define(self, kind, *fields):
        known = self.numbers[kind]
        if fields not in known:
            known[fields] = len(known) + (kind != "a")
            self.add(b" ".join([kind.encode()] + [
                field if isinstance(field, bytes) else b"%x" % field for field in fields]))
        return known[fields]

    def string(self, text):
        return self.define("s", len(text), text)

    def address(self, name, file=b"/src/shop.cpp", line=1):
        function = self.string(name)
        return self.define("i", function << 16 | line, self.string(b"/bin/shop"), function,
                           self.string(file), line)

    def trace(self, stack):
        """The stack may also be a list of raw names, which then name their files too."""
        if isinstance(stack, str):
            frames = [(name.encode(), b"/src/shop.cpp", int(line or 1))
                      for name, _, line in (frame.partition("@") for frame in stack.split())]
        else:
            frames = [(name, name[:100], 1) for name in stack]
        trace = 0
        for name, file, line in frames:
            trace = self.define("t", self.address(name, file, line), trace)
        return trace

    def allocate(self, size, stack, count=1, thread=1):
        self.lines += [b"+ %x %x" % (self.define("a", size, self.trace(stack)), thread)] * count

    def release(self, size, stack, count=1, thread=1):
        self.lines += [b"- %x 0 %x" % (self.define("a", size, self.trace(stack)), thread)] * count

    def tick(self, ms, resident_pages=1000):
        self.add(f"c {ms:x}\nR {resident_pages:x}")

    def save(self, path="out.zst"):
        Path(path).write_bytes(b"\n".join(self.lines + [b"#end exit\n"]))
        return path


def shop(path="out.zst", tables=4, rows=30):
    """Loads a file, fills tables, which makes the peak at 200 ms, and then formats lines."""
    builder = ExampleBuilder()
    builder.add(f"#thread 1 64 0 0\n#thread 2 65 1 {builder.trace('main@9 shop::hire@90'):x}")
    builder.add("#thread-name 2 clerk")
    load = (3000, "main@10 shop::load@20 json::parse@50 json::value@60 json::parse@50 "
                  "json::value@61")
    fill = (5000, "main@11 shop::fill@30 db::insert@70 db::grow@80", tables)
    builder.allocate(*load, 2)
    builder.allocate(500, "main@10 shop::load@21")
    builder.tick(100)
    builder.add("#mark loaded")
    builder.allocate(*fill)
    builder.allocate(100, "main@11 shop::fill@31 db::insert@70 db::grow@80", rows)
    builder.tick(200)
    builder.release(*fill)
    builder.release(*load, 2)
    builder.tick(300)
    for _ in range(50):
        builder.allocate(40, "shop::serve@40 shop::format@45", thread=2)
        builder.release(40, "shop::serve@40 shop::format@45", thread=2)
    builder.tick(400)
    return builder.save(path)


def hostile():
    builder = ExampleBuilder(b" ".join(HOSTILE))
    for number, name in enumerate(HOSTILE, 1):
        builder.add(b"#thread %x 64 0 0\n#thread-name %x %s" % (number, number, name))
        builder.allocate(1000 - number, [b"main", name], thread=number)
        builder.tick(100 * number)
        builder.add(b"#mark %s\n#warning %s" % (name, name))
    return builder.save()


def sprawling(stacks, name_bytes=8):
    """Random stacks over 2,000 names that do not compress, from 1,000 threads."""
    chance = random.Random(8)
    names = [b"f" + chance.randbytes(name_bytes // 2).hex().encode() for _ in range(2000)]
    builder = ExampleBuilder()
    for number in range(stacks):
        stack = [b"main", *chance.choices(names[:20], k=2), *chance.choices(names, k=3)]
        builder.allocate(chance.randrange(1, 5000), stack, thread=1 + number % 1000)
        if number % 100 == 99:
            builder.tick(number)
    return builder.save()


def too_deep_to_keep_whole():
    """40,000 stacks of 800 frames, which is more than a page can fold at a click."""
    builder = ExampleBuilder()
    builder.allocate(1000, "main app::start lib::call app::heavy", 500)
    trunk = builder.trace("main app::start " + "lib::call " * 800)
    places = [[builder.address(f"app::{kind}{number}".encode()) for number in range(200)]
              for kind in ("branch", "leaf")]
    for branch in places[0]:
        for leaf in places[1]:
            trace = builder.define("t", leaf, builder.define("t", branch, trunk))
            builder.add(f"+ {builder.define('a', 1 + trace * trace % 997, trace):x} 1")
    return builder.save()


@functools.cache
def recorded(name, scale):
    """One of the benchmark's workloads, traced once for the whole test file."""
    job = catalog.Catalog(shared_directory()).standard(name, scale)
    path = shared_directory() / f"{name}.zst"
    support.trace(*job.command, env=job.env | {"HEAPTRACE_OUTPUT": path, "RAYON_NUM_THREADS": 4})
    return path
