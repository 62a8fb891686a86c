"""Containers, damaged files, the command line, the terminal, and scale."""

import fcntl
import gzip
import json
import os
import re
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from lib import support
from lib.harness import open_terminal
from lib.recording_builder import RecordingBuilder, leaks, refusal, stacks


def example(**options):
    recording = RecordingBuilder(**options)
    for turn in range(2000):
        block = recording.allocate(
            f"main@a.c:1;caf\u00e9 {turn % 50}@a.c:2", turn % 300, 1 + turn % 2
        )
        if turn % 3:
            recording.release(block)
        if turn % 100 == 0:
            recording.tick(turn)
    return recording.text()


def zstd(data, *options):
    return subprocess.run(
        ["zstd", "-c", *options], input=data, capture_output=True, check=True
    ).stdout


def report_on(data):
    Path("input").write_bytes(data)
    return support.report("input")


@pytest.mark.parametrize("heaptrack", [False, True])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: gzip.compress(text.encode()[:999]) + gzip.compress(text.encode()[999:]),
        lambda text: zstd(text.encode()),
        lambda text: (
            b"\x50\x2a\x4d\x18\1\0\0\0x" + zstd(text.encode()[:999]) + zstd(text.encode()[999:])
        ),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\n" + text.replace("\n", " \t\n  ") + "\n").encode(),
        lambda text: re.sub(
            r"(?m)^[-+ati] .*", lambda line: line[0].replace(" ", "  "), text
        ).encode(),
        lambda text: text.rstrip().encode(),
    ],
)
def test_every_form_of_a_recording_reads_alike(save, heaptrack):
    text = example(heaptrack=heaptrack)
    expected = report_on(text.encode())
    assert expected["complete"] and expected["totals"]["allocations"] == 2000
    assert report_on(save(text)) == expected
    piped = support.run("sh", "-c", 'cat input | "$0" --format=json -', support.ANALYZER)
    assert json.loads(piped.stdout) == expected


@pytest.mark.parametrize("version", ["v 10200", "v 10000 1", "v 10200 2"])
def test_older_formats_have_unsized_strings(version):
    text = f"{version}\nX app\ns app\ns a b\ni 10 1 2\nt 1 0\na 20 1\n+ 0\n+ 0\n- 0\n"
    assert stacks("-", input=text) == {"a b": 32}


def test_numbers_of_every_length_and_fields_from_the_future():
    recording = RecordingBuilder()
    threads = [int("fedcba98"[:digits], 16) for digits in range(1, 9)]
    for thread in threads:
        recording.release(recording.allocate("f", thread, thread), 1)
    recording.lines += ["#new-word 1 2", "+ 1 1 later", "- 1 0 1 1 0 later"]
    report = support.report(recording.save())
    assert [(t["number"], t["allocated_bytes"]) for t in report["threads"]] == [(1, 15)] + [
        (t, t) for t in threads
    ]
    assert report["warnings"] == [] and report["totals"]["leaked_bytes"] == 0


def test_a_newline_in_heaptracks_command_line():
    text = example(heaptrack=True).replace(
        "X ./app", "X python -c import os\nx = 1\n- 5\n\nprint(x)"
    )
    assert report_on(text.encode())["warnings"] == []


@pytest.mark.parametrize("heaptrack", [False, True])
def test_a_cut_file_gives_its_figures_and_a_warning(heaptrack):
    data = example(heaptrack=heaptrack).encode()
    kept = data[: data.index(b"\n+ 1a", len(data) // 2) + 1]
    whole = zstd(data)
    for cut in (
        kept,
        kept + b"+ 1",
        zstd(kept) + whole[:20],
        zstd(kept) + b"junk!",
        gzip.compress(kept)[:-3],
    ):
        report = report_on(cut)
        assert not report["complete"] and "cut short" in report["warnings"][0]
        assert report["totals"]["allocations"] == kept.count(b"\n+ ")
    assert not report_on(whole[:-2])["complete"]
    assert "cut short" in support.run(support.ANALYZER, "--format=folded", "input").stderr


HEAD = "v 10400 3\n#heaptrace 1\ns 1 f\ni 10 0 1\nt 1 0\na 8 1\n"


@pytest.mark.parametrize(
    "data, cause",
    [
        ("", "the file is empty"),
        ("\n\n", "no record"),
        ("hello\n", "line 1: this is not a"),
        ("\x7fELF\2\1\0\0", "line 1: this is not a"),
        ("v 10400 3\rX app\r", "line 1: lines end with CR alone"),
        ("v 10400 4\n", "line 1: format version 4 is newer"),
        ("v 10400 3\n#heaptrace 2\n", "line 2: heaptrace format version 2 is newer"),
        ("v 10400 3\nX app\n", "cut short after line 2"),
        (HEAD, "cut short after line 6"),
        (HEAD + "+ 1\n", "line 7: an allocation index of 0x1 is not defined"),
        (HEAD + "+ 0\n- 100000000\n", "line 8: an allocation index"),
        (HEAD + "+ 0x\n", "line 7: expected an allocation index"),
        (HEAD + "- 0 zz\n", "line 7: expected an age"),
        (HEAD + "+ 0 100000000\n", "line 7: a thread number"),
        (HEAD + "t 2 0\n", "line 7: an address index"),
        (HEAD + "t 1 2\n", "line 7: a stack index"),
        (HEAD + "a 8 2\n", "line 7: a stack index"),
        (HEAD + "i 20 5\n", "line 7: a string index"),
        (HEAD + "s 9 f\n", "line 7: a string is shorter"),
        (HEAD + "a ffffffffffffffff 1\n", "line 7: a size"),
        (HEAD + "a fffffffffffffff 1\n" + "+ 1\n" * 20, "add up to more than"),
        (HEAD + HEAD, "line 7: a second recording"),
        pytest.param(
            HEAD + "".join(f"t 1 {n:x}\n" for n in range(1, 70000)),
            "deeper than the limit of 65535",
            id="deep",
        ),
        pytest.param(
            HEAD + "s 1 " + "x" * (17 << 20),
            "line 7: a line is longer than the limit of 16 MiB",
            id="long",
        ),
    ],
)
def test_bad_input_gets_one_line_with_the_cause(data, cause):
    Path("input").write_text(data)
    assert cause in refusal("input")


def test_bad_containers_and_paths():
    Path("wide").write_bytes(zstd(example().encode(), "--long=30"))
    Path("stub").write_bytes(zstd(example().encode())[:30])
    assert "window is over the limit of 128 MiB" in refusal("wide")
    assert "compressed data ends early" in refusal("stub")
    assert "cannot open out.zst" in refusal() and "is a directory" in refusal(".")
    assert "cannot write" in refusal(leaks({"f": 1}), "-o", "missing/out.json")
    assert "No space left" in refusal("--format=json", "-o", "/dev/full")
    assert "being read" in refusal("--format=json", "-o", "./out.zst") and stacks() == {"f": 1}


def test_oddities_are_counted_in_warnings():
    report = report_on((HEAD + "- 0\n+ 0\nc 9\nc 5\nq 1\n#end exit\n").encode())
    assert report["totals"]["leaked_bytes"] == 8 and report["totals"]["runtime_ms"] == 10
    assert len(report["warnings"]) == 3


def test_the_deepest_stack_reaches_every_output():
    leaks({";".join(f"f{n}" for n in range(1000)) + ";f" * 64000: 9})
    for options in (
        ["--tree"],
        ["--bottom-up"],
        ["-o", "a.json", "-o", "a.pb.gz", "-o", "a.massif"],
    ):
        support.analyze("--expand-recursion", *options)
    assert len(json.loads(Path("a.json").read_text())["tree"]) == 65001


def lock(file, byte, kind=fcntl.F_WRLCK):
    fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", kind, 0, byte, 1, 0))


def test_a_running_program_and_a_finishing_writer():
    with open("out.zst", "w") as file:
        print(HEAD + "+ 0", file=file, flush=True)
        lock(file, 0)
        lock(file, 1)
        report = support.report()
        assert (
            report["running"]
            and not report["complete"]
            and "still running" in report["warnings"][0]
        )
        lock(file, 1, fcntl.F_UNLCK)
        waiting = subprocess.Popen([support.ANALYZER, "--format=json"], stdout=subprocess.PIPE)
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(0.3)
        print("+ 0\n#end killed", file=file)
    report = json.loads(waiting.communicate()[0])
    assert (
        report["complete"]
        and report["totals"]["allocations"] == 2
        and "killed" in report["notes"][0]
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "--nonsense",
        "-Z",
        "--cost",
        "--cost=size",
        "--tree=1",
        "--format=xml",
        "--by=colour",
        "--depth=0",
        "--threshold=nan",
        "--top=-1",
        "--at=-1x",
        "--from=2s --to=1s",
        "--at=1 --to=2",
        "--fail-if=peak",
        "--fail-if=size>1",
        "--fail-if=peak>1X",
        "--fail-if=peak>5%",
        "-o out.xyz",
        "--growth a --diff b",
        "-d a --format=massif",
        "--print-leaks=perhaps",
    ],
)
def test_wrong_usage_exits_2(arguments):
    assert "--help" in refusal(*arguments.split(), status=2)


def test_the_manual_has_every_option():
    manual = (support.SOURCE / "man/heaptrace-analyze.1").read_text()
    options = re.findall(r"(?m)^  (?:-\w,|   ) --([\w-]+)", support.analyze("--help"))
    assert (
        len(options) > 40
        and [name for name in options if not re.search(rf" -{name}\s", manual)] == []
    )


def test_text_from_a_recording_stays_text():
    hostile = '\x1b[2J\x07\u009b\udcff\0"\\</x>'
    recording = RecordingBuilder(
        f"X {hostile}",
        f"#warning {hostile}",
        f"#thread-name 1 {hostile}",
        f"#mark {hostile}",
        f"#allocator {hostile}",
    )
    recording.allocate([f"/{hostile}!a;b{hostile}@{hostile}:1"], 1)
    recording.save()
    for option in (
        "--tree",
        "--by=module",
        "--by=thread",
        "-l",
        "--format=json",
        "--format=folded",
        "--format=massif",
        "--format=heaptrack",
    ):
        result = support.run(support.ANALYZER, option)
        assert (
            "x1b[2J" in result.stdout
            and (result.stdout + result.stderr).replace("\n", "").isprintable()
        )
    assert support.report()["command"] == r'\x1b[2J\x07\xc2\x9b\xff\x00"\</x>'
    assert [len(stack) for stack in support.folded()] == [1]


def on_terminal(columns, *arguments, **env):
    leader, follower = open_terminal()
    fcntl.ioctl(follower, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    process = subprocess.Popen(
        [support.ANALYZER, *arguments],
        stdin=subprocess.PIPE,
        stdout=follower,
        stderr=follower,
        env=support.environment(**{"TERM": "xterm", "NO_COLOR": "", "LC_ALL": "C.UTF-8"} | env),
    )
    os.close(follower)
    return process, leader


def read_all(process, leader):
    output = b""
    with open(leader, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            output += terminal.read(4096)
    assert process.wait() == 0
    return output.decode()


@pytest.mark.parametrize("view", ["-l", "--tree", "--bottom-up", "--by=site", "--by=file"])
def test_text_fits_the_terminal_and_has_colour_only_there(view):
    frames = [f"{'módulo::' * 20}f{n}@/{'dir' * 30}/{'file' * n}.rs:7" for n in range(30)]
    recording = RecordingBuilder("#warning " + "many words " * 30)
    for depth in range(1, 30):
        recording.allocate(frames[:depth] + ["leaf"], 1000)
    recording.save()
    coloured = read_all(*on_terminal(72, view))
    plain = read_all(*on_terminal(72, view, NO_COLOR="1"))
    assert coloured != plain == re.sub(r"\x1b\[[\d;]*m", "", coloured)
    assert max(map(len, plain.splitlines())) <= 72 and plain.count("warning:") == 1
    assert "\x1b" not in support.analyze(view)


@pytest.mark.parametrize(
    "name, shown",
    [
        ("<app::inner::most::Type as app::inner::Trait>::run", "<Type as Trait>::run"),
        ("app::run(app::inner::most::First, app::inner::Second)", "app::run(..)"),
    ],
)
def test_a_narrow_line_keeps_the_telling_part_of_a_name(name, shown):
    leaks({f"{name}@a.c:1": 1})
    assert f"  {shown}  a.c:1\n" in support.analyze("--width=60", env={"LC_ALL": "C"})


def test_a_long_read_shows_progress_on_a_terminal():
    process, leader = on_terminal(80, "-")
    os.set_blocking(leader, False)
    process.stdin.write(HEAD.encode())
    seen = b""
    while b"reading standard input" not in seen:
        process.stdin.write(b"+ 0\n- 0\n" * 1000)
        process.stdin.flush()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.05)
        seen += os.fdopen(leader, "rb", buffering=0, closefd=False).read(4096) or b""
    process.stdin.write(b"#end exit\n")
    process.stdin.close()
    os.set_blocking(leader, True)
    assert "peak heap" in read_all(process, leader)


@pytest.mark.parametrize("columns, shown", [(80, "writing slow.json"), (20, "writing slow")])
def test_progress_goes_on_after_the_reading_and_is_erased(columns, shown):
    leaks({"main;work": 1})
    os.mkfifo("slow.json")  # Opening it waits for a reader.
    process, leader = on_terminal(columns, "-o", "slow.json")
    seen = b""
    while seen.count(b"\r") < 2:
        seen += os.read(leader, 4096)
    assert json.loads(Path("slow.json").read_text())["totals"]["leaked_bytes"] == 1
    *lines, last = (seen.decode() + read_all(process, leader)).split("\r")[1:]
    assert re.fullmatch(rf"{shown}: \d+\.\d s\x1b\[K", lines[0]) and last == "\x1b[K"


@pytest.mark.parametrize(
    "line, reason",
    [("- 1", "index of 0x1 is not defined"), ("t 0 1", "is not defined"), ("a 8", "expected")],
)
def test_damage_far_into_a_file_is_placed_exactly(line, reason):
    before = "v 10400 3\n#heaptrace 1\na 8 0\n" + "+ 0\n- 0 1 2\n" * 200_001
    Path("input").write_bytes(zstd(f"{before}{line}\n{'+ 0' * 100_000}\n".encode()))
    message = refusal("input")
    assert f"line {len(before.splitlines()) + 1}: " in message and reason in message


def write_generic_names(path, rounds):
    """500,000 stack nodes, up to 100 deep, over 2,000 names of 10 kB; each node allocates."""
    nodes, names, arguments = 500_000, 2000, "app::Item<u8>, " * 666
    with open(path, "w") as file:
        file.write("v 10400 3\n#heaptrace 1\n")
        for n in range(names):
            name = f"<parallel::iter::plumbing::Stage{n}<{arguments}> as parallel::Sink>::consume"
            file.write(f"s {len(name):x} {name}\ni {n + 1:x} 0 {n + 1:x}\n")
        for n in range(nodes):
            ip = (n // 100 * (n % 100 + 1) // 2 + n % 100 * 17) % names + 1
            file.write(f"t {ip:x} {n if n % 100 else 0:x}\na {n % 500 + 1:x} {n + 1:x}\n")
        allocations = "".join(f"+ {n:x}\n" for n in range(nodes))
        for turn in range(rounds):
            file.write(f"{allocations}c {turn:x}\n{allocations.replace('+', '-')}")
        file.write("#end exit\n")


def peak_memory(*arguments):
    """A child's own peak; wait4 would count what it inherits from pytest."""
    result = support.run("/usr/bin/time", "-f", "%M", support.ANALYZER, *arguments)
    return int(result.stderr.split()[-1]) * 1024


@pytest.mark.without_sanitizers(reason="ASan's redzones and quarantine multiply the memory used")
def test_memory_and_output_are_bounded():
    write_generic_names("once", 1)
    write_generic_names("tenfold", 10)
    once = peak_memory("once", "-o", "a.txt", "-o", "a.json", "-o", "a.folded")
    assert once < 200e6 and 1e6 < Path("a.folded").stat().st_size < 500e6
    with open("a.folded") as lines:
        assert (
            sum(int(line.rsplit(" ", 1)[1]) for line in lines)
            == json.loads(Path("a.json").read_text())["totals"]["peak_bytes"]
        )
    # Single runs vary by 3%, so the least of several is compared.
    least = {name: min(peak_memory(name) for _ in range(7)) for name in ("once", "tenfold")}
    assert least["tenfold"] < least["once"] * 1.02
    for name in ("once", "tenfold", "a.folded"):
        os.remove(name)
