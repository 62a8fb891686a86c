"""Finding the files that hold names, refusing the wrong ones, and surviving damaged ones."""
import functools
import http.server
import random
import re
import resource
import shutil
import threading
from pathlib import Path

import pytest
from lib.support import build, run
from naming import Frame, address_commands, ask, build_id, calls, frames_at, module_command


class Stripped:
    """A stripped program, with its debug file where no search leads."""

    def __init__(self, *flags, link=True):
        self.path = build("symbols/inlined.c", *flags, output="program")
        self.addresses = calls(self.path, "alloc")
        self.named = frames_at(self.path, self.addresses)
        assert len(self.named[0]) == 3
        self.debug_file = place(self.path, "hidden/names.dbg")
        run("objcopy", "--only-keep-debug", self.debug_file)
        run("strip", self.path)
        if link:
            run("objcopy", f"--add-gnu-debuglink={self.debug_file}", self.path)
        self.module = module_command(self.path)
        self.id = build_id(self.path)

    def frames(self, *options, **settings):
        return frames_at(self.module, self.addresses, *options, **settings)

    def is_unnamed(self, *options, **settings):
        return all(re.fullmatch(r"program\+0x[0-9a-f]+", frame.function) and not frame.file
                   for frames in self.frames(*options, **settings) for frame in frames)


def place(source, destination):
    Path(destination).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, destination))


@pytest.mark.parametrize("where, options", [
    ("names.dbg", ""), (".debug/names.dbg", ""), ("program.debug", ""),
    ("store/names.dbg", "-d store"), ("store/{here}/names.dbg", "-d store"),
    ("store/renamed", "-d store"), ("store/renamed", "-d store/renamed"),
    ("store/.build-id/{id}.debug", "-d store"),
    ("root/usr/lib/debug/.build-id/{id}.debug", "-r root"),
    ("root/usr/lib/debug/{here}/names.dbg", "-r root"),
])
def test_debug_file_is_found(where, options):
    program = Stripped()
    assert program.is_unnamed(*options.split())
    by_id = f"{program.id[:2]}/{program.id[2:]}"
    place(program.debug_file, where.format(id=by_id, here=Path.cwd()))
    assert program.frames(*options.split()) == program.named


def test_debug_file_alone_is_enough():
    program = Stripped(link=False)
    program.path.unlink()
    assert program.is_unnamed()
    assert program.frames("-d", "hidden") == program.named


@pytest.mark.parametrize("where, option", [("there/{path}", "-r"), ("there/program", "-e")])
def test_moved_binary_is_found(where, option):
    program = Stripped()
    moved = place(program.path, where.format(path=program.path))
    place(program.debug_file, moved.parent / "names.dbg")
    build("symbols/inlined.c", "-O1", output=program.path)
    assert program.is_unnamed()
    assert program.frames(option, "there") == program.named


def test_absolute_link_stays_inside_the_sysroot():
    program = build("symbols/inlined.c")
    module, addresses = module_command(program, path="/bin/app"), calls(program, "malloc")
    place(program, "root/opt/app-1.0/app")
    Path("root/bin").mkdir()
    Path("root/bin/app").symlink_to("/opt/app-1.0/app")
    assert frames_at(module, addresses, "-r", "root") == frames_at(program, addresses)


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_debug_file_of_another_build_is_refused(flags):
    program = Stripped(*flags)
    build("symbols/inlined.c", "-Dmiddle=other", *flags, output="names.dbg")
    assert program.is_unnamed()
    assert program.is_unnamed("-d", "names.dbg")
    place(program.debug_file, "names.dbg")
    assert program.frames() == program.named


@pytest.mark.parametrize("verb", ["module", "open-module"])
def test_binary_of_another_build_is_refused(verb):
    program = build("symbols/inlined.c")
    module, [address] = module_command(program, verb=verb), calls(program, "malloc")
    build("symbols/inlined.c", "-Dmiddle=other")
    assert frames_at(module, [address]) == [[Frame(f"inlined+{address:#x}", None, 0)]]


def test_dwz_supplement_is_found_and_checked():
    def build_pair(*flags):
        for name in ("one", "two"):
            build("symbols/scoped.cpp", *flags, output=name)

    build_pair("-D_GLIBCXX_DEBUG")
    run("dwz", "-m", "other.dwz", "one", "two")
    build_pair()
    program = Path("one")
    addresses = calls(program)
    expected = frames_at(program, addresses)
    run("dwz", "-m", "common.dwz", "one", "two")
    assert frames_at(program, addresses) == expected

    Path("store").mkdir()
    shutil.move("common.dwz", "store")
    without = frames_at(program, addresses)
    assert without != expected
    shutil.move("other.dwz", "common.dwz")
    assert frames_at(program, addresses) == without
    assert frames_at(program, addresses, "-d", "store") == expected


def test_minidebuginfo():
    program = Stripped(link=False)
    run("objcopy", "--strip-debug", program.debug_file, "mini")
    run("xz", "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program.path)
    assert program.frames() == 2 * [[Frame("outer", None, 0)]]


def test_debuginfod_is_asked_only_on_request():
    program = Stripped()
    place(program.debug_file, f"served/buildid/{program.id}/debuginfo")
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    handler = functools.partial(Handler, directory=Path("served").resolve())
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1",
               "DEBUGINFOD_CACHE_PATH": Path("cache").resolve()}
        try:
            assert program.is_unnamed(env=env) and not requests
            assert program.frames("-n", env=env) == program.named
        finally:
            server.shutdown()


@pytest.mark.parametrize("path", ["linux-vdso.so.1", "[vdso]", "directory", "fifo", "text"])
def test_what_is_no_elf_file_gets_offsets(path):
    Path("directory").mkdir()
    Path("text").write_text("not a library\n")
    run("mkfifo", "fifo")
    [location] = ask([f"module 5000 9000 5000 - {path}", "address 5123"])
    assert location.frames == [Frame(f"{path}+0x123", None, 0)]


def test_file_touched_and_then_truncated_while_in_use():
    program = build("symbols/inlined.c")
    first, second = address_commands(calls(program, "alloc"))
    before, touched, truncated = ask([module_command(program), first, f"touch {program}", first,
                                      f"truncate {program}", second])
    assert before.frames[-1].function == "outer" and touched == before
    assert truncated.frames[-1].function.startswith("inlined+0x")


def test_more_modules_than_descriptors():
    program = build("symbols/inlined.c")
    addresses = calls(program, "malloc")
    biases = range(1 << 32, 41 << 32, 1 << 32)
    commands = [command for bias in biases for command in
                (module_command(program, bias=bias), *address_commands(addresses, bias))]
    locations = ask(commands,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16)))
    assert [len(location.frames) for location in locations] == len(biases) * [3]


@pytest.mark.parametrize("compiler, flags", [("g++", []), ("clang++", []), ("g++", ["-gz"])])
def test_damaged_files_never_crash(compiler, flags):
    program = build("symbols/scoped.cpp", *flags, compiler=compiler)
    original, addresses = program.read_bytes(), calls(program)
    template = module_command(program, path="{}")
    chance = random.Random(7)
    commands = []
    for number in range(150):
        damaged = bytearray(original)
        start = chance.choice([0, len(damaged) - 2500, chance.randrange(len(damaged))])
        span = chance.choice([300, 2500, len(damaged)])
        for _ in range(chance.choice([1, 10, 300])):
            damaged[(start + chance.randrange(span)) % len(damaged)] = chance.randrange(256)
        size = chance.randrange(len(damaged)) if number % 10 == 0 else len(damaged)
        Path(f"copy{number}").write_bytes(damaged[:size])
        commands += [template.format(f"copy{number}"), *address_commands(addresses)]
    locations = ask(commands)
    assert len(locations) == 150 * len(addresses)
    assert all(location.frames[-1].function for location in locations)
