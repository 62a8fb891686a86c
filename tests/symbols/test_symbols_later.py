"""Naming a recording after the fact, and writing it back out."""
import fcntl
import os
import random
import re
import resource
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from lib.recording import Recording
from lib.support import ANALYZER, LAUNCHER, analyze, build, folded, report, run, trace
from naming import BIAS, calls, read_locations

NAMED_STACK = ("main", "outer", "middle", "innermost")


def text_of(path):
    return run("zstd", "-dc", path).stdout


def without_timing(figures):
    for key in ("runtime_ms", "peak_rss_bytes"):
        del figures[key]
    return figures


def shown(*arguments):
    """Everything about a recording that two runs of a program share."""
    answer = report(*arguments)
    return (folded("--lines", "--full-names", "--show-startup", *arguments),
            without_timing(answer["totals"]), answer["warnings"], answer["complete"])


def print_stacks(path):
    """heaptrack_print's own flame graph and totals."""
    result = run("heaptrack_print", "-F", "stacks", "-f", path)
    assert result.stderr == ""
    totals = re.findall(r"^(?:calls to|temporary memory|peak heap|total memory)[^(\n]*",
                        result.stdout, re.M)
    return sorted(Path("stacks").read_text().splitlines()), totals


def is_named(*arguments):
    return any(stack[-len(NAMED_STACK):] == NAMED_STACK for stack in folded(*arguments))


def record_stripped(source="inlined.c", *flags):
    """Leaves whole.zst, out.zst of the program once stripped, and its debug file in symbols/."""
    program = build(f"symbols/{source}", *flags, output="program")
    trace(program, env={"HEAPTRACE_OUTPUT": "whole.zst"})
    Path("symbols").mkdir()
    run("objcopy", "--only-keep-debug", program, "symbols/program.debug")
    run("strip", program)
    trace(program)
    return program


@pytest.mark.parametrize("source, flags", [("inlined.c", []), ("scoped.cpp", ["-rdynamic"])])
def test_stripped_program_with_its_debug_file_reports_as_unstripped(source, flags):
    record_stripped(source, *flags)
    assert shown("out.zst") != shown("whole.zst")
    assert shown("out.zst", "--debug-paths=symbols") == shown("whole.zst")

    assert run(ANALYZER, "out.zst", "--debug-paths", "symbols", "-o", "named.zst").stderr == ""
    assert Path("named.zst").stat().st_mode & 0o777 == 0o600
    shutil.rmtree("symbols")
    assert shown("named.zst") == shown("whole.zst")
    assert print_stacks("named.zst") == print_stacks("whole.zst")
    copied, original = Recording("named.zst").records, Recording("out.zst").records
    assert set(copied.pop("#alias")) >= set(original.pop("#alias")) and copied == original


def test_on_another_machine():
    program = record_stripped()
    root = Path(f"root{program.parent}")
    root.mkdir(parents=True)
    shutil.move(program, root)
    shutil.move("symbols/program.debug", root)
    Path("empty").mkdir()
    assert not is_named("--debug-paths=empty")
    assert shown("--sysroot=root") == shown("whole.zst")
    assert shown(f"--extra-paths=empty:{root}") == shown("whole.zst")


def test_names_never_get_worse_and_the_user_is_told_that_none_were_added():
    record_stripped()
    build("symbols/inlined.c", "-Dmiddle=other", output="symbols/program.debug")
    for recording in ("whole.zst", "out.zst"):
        stacks, _, [warning], _ = shown(recording, "--debug-paths=symbols")
        assert stacks == shown(recording)[0]
        assert "added no names" in warning


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_unnamed_recording_is_named_from_this_machine(flags):
    program = build("symbols/inlined.c", *flags, output=os.fsdecode(b"odd \xff name"))
    trace(program, env={"HEAPTRACE_OUTPUT": "whole.zst"})
    trace(program, env={"HEAPTRACE_RAW": 1, "HEAPTRACE_OUTPUT": "app.raw.zst"})
    assert "innermost" not in text_of("app.raw.zst")
    assert shown("app.raw.zst") == shown("whole.zst")
    run(LAUNCHER, "--interpret", "app.raw.zst")
    assert print_stacks("app.zst") == print_stacks("whole.zst")

    build("symbols/inlined.c", "-O0", *flags, output=program)
    assert not is_named("app.raw.zst")
    [warning] = report("app.raw.zst")["warnings"]
    assert "odd \\xff name has gone or changed" in warning


def test_heaptracks_raw_stream_equals_its_own_interpretation():
    program = build("symbols/scoped.cpp")
    run("heaptrack", "--raw", "-o", "stream", program, "two\nlines", "+ 1")
    [interpreter] = Path(shutil.which("heaptrack")).resolve().parent.parent.glob(
        "lib*/heaptrack/libexec/heaptrack_interpret")
    Path("theirs").write_text(run(interpreter, input=text_of("stream.raw.zst").replace(
        "\nlines + 1", "")).stdout)
    run(ANALYZER, "stream.raw.zst", "-o", "ours.zst")

    def events(text):
        return re.findall(r"^[-+at] .*", text, re.M)

    ours = text_of("ours.zst")
    assert events(ours) == events(Path("theirs").read_text())
    assert "two\\x0alines + 1\n" in ours and min(map(len, ours.splitlines())) > 1
    assert print_stacks("ours.zst")[1] == print_stacks("theirs")[1]
    assert shown("stream.raw.zst") == shown("ours.zst")
    assert any(stack[-1].endswith("Basket::fill") for stack in folded("stream.raw.zst"))


def raw_module(path, bias):
    segments = re.findall(r"LOAD +\w+ (\w+) \w+ \w+ (\w+)", run("readelf", "-lW", path).stdout)
    return " ".join(f"{number:x}" for number in
                    [bias, *(int(field, 16) for segment in segments for field in segment)])


def raw_stream(version=3):
    """Two libraries take turns at one address, and the executable's path has a space."""
    def string(text):
        return f"{len(str(text)):x} {text}" if version == 3 else text

    def trace_in(path):
        return f"t {BIAS + calls(path, 'malloc')[0] + (version < 3):x} 0"

    program = build("symbols/inlined.c", output="my program")
    other = build("symbols/inlined.c", "-Dinnermost=other", output="lib a b.so")
    return "\n".join([
        f"v 10200 {version}", f"x {string(program)}", "X program", "I 1000 100", "A",
        f"m {string('-')}", f"m {string('x')} {raw_module(program, BIAS)}",
        trace_in(program), "+ 10 1 a0", "- dead",
        f"m {string('-')}", f"m {string(other)} {raw_module(other, BIAS)}",
        trace_in(other), "+ 20 2 b0", "+ 20 2 c0", "- a0", "- a0", "c 5", "R 9", ""])


@pytest.mark.parametrize("version", [2, 3])
def test_raw_versions_through_a_pipe(version):
    stream = raw_stream(version)
    Path("raw").write_text(stream)
    assert folded("raw", cost="allocated") == {("outer", "middle", "innermost"): 16,
                                               ("outer", "middle", "other"): 64}
    answer = report("-", input=stream)
    assert answer["complete"] and not answer["warnings"] and answer["totals"]["leaked_bytes"] == 64
    analyze("raw", "-o", "named.zst")
    assert "\nA \n" in text_of("named.zst")
    assert len(read_locations(text_of("named.zst"))) == 2
    assert len(print_stacks("named.zst")[0]) == 2


def test_merged_recordings_read_a_module_once_and_each_gets_its_own_names():
    stream = raw_stream()
    build("symbols/inlined.c", "-Dinnermost=third", output="lib a c.so")
    for number in range(6):
        Path(f"raw{number}").write_text(stream.replace("a b.so", f"a {'bc'[number % 2]}.so"))
    files = sorted(Path().glob("raw?"))
    assert folded(*files, cost="allocated") == {("outer", "middle", "innermost"): 6 * 16,
                                                ("outer", "middle", "other"): 3 * 64,
                                                ("outer", "middle", "third"): 3 * 64}

    def opens(*recordings):
        run("strace", "-f", "-e", "trace=openat", "-o", "calls", ANALYZER, *recordings,
            env={"ASAN_OPTIONS": "detect_leaks=0"})  # LeakSanitizer cannot run under strace.
        return Path("calls").read_text().count("my program")

    assert opens(*files) == opens(files[0]) > 0


def test_raw_stream_of_a_rebuilt_program_is_not_misnamed():
    Path("raw").write_text(raw_stream())
    build("symbols/inlined.c", "-O0", output="my program")
    assert not [stack for stack in folded("raw") if "innermost" in stack]
    assert "my program has gone or changed" in report("raw")["warnings"][0]


def test_raw_stream_is_named_from_a_debug_file_alone():
    Path("raw").write_text(raw_stream())
    Path("store").mkdir()
    run("objcopy", "--only-keep-debug", "my program", "store/my program")
    Path("my program").unlink()
    paths = "--extra-paths=store", "--debug-paths=store"
    assert ("outer", "middle", "innermost") in folded("raw", *paths)
    assert not report("raw", *paths)["warnings"]


def test_damaged_streams_give_a_report_or_one_line():
    record_stripped()
    chance = random.Random(3)
    for original in (raw_stream(2), raw_stream(3), text_of("out.zst")):
        for _ in range(25):
            damaged = bytearray(original.encode())
            for _ in range(chance.randint(1, 4)):
                at = chance.randrange(len(damaged))
                damaged[at:at + chance.choice([0, 1, 9])] = chance.choice(
                    [b"", b" ", b"\n", b"\0", b"\xff", b"f" * 15, b"-", b"7"])
            Path("damaged").write_bytes(damaged)
            result = run(ANALYZER, "damaged", "-o", "copy.zst", status=None)
            assert result.returncode in (0, 1)
            assert result.returncode == 0 or result.stderr.count("\n") == 1
    assert not list(Path().glob("copy.zst.*"))


def test_old_interpreted_file_is_modernised():
    Path("old").write_bytes(b"v 10100 2\r\nX caf\xe9\r\nA\r\ns /bin/app\r\n"
                            b"s _$LT$a..B$GT$::f::h0123456789abcdef\r\ni 10 1 2\r\nt 1 0\r\n"
                            b"a 8 1\r\n+  0\r\nc 1\r\nR 1\r\n")
    analyze("old", "-o", "new.zst")
    assert text_of("new.zst") == ("v 10100 3\nX caf\\xe9\nA \ns 8 /bin/app\ns 9 <a::B>::f\n"
                                  "i 10 1 2\nt 1 0\na 8 1\n+ 0\nc 1\nR 1\n")
    assert "cannot be named later" in report("old", "--debug-paths=.")["warnings"][0]


def test_saving_in_place_and_to_a_pipe():
    record_stripped()
    piped = subprocess.run([ANALYZER, "--debug-paths=symbols", "--format=recording"],
                           capture_output=True, check=True).stdout
    analyze("out.zst", "--debug-paths=symbols", "-o", "out.zst")
    assert is_named("out.zst") and Path("out.zst").read_bytes() == piped


def test_cut_recording_is_copied_as_cut_but_never_replaced():
    record_stripped()
    text = text_of("out.zst")
    Path("cut.zst").write_text(text[:text.rindex("\n+ ") + 2])
    before = Path("cut.zst").read_bytes()
    assert "cut short" in run(ANALYZER, "cut.zst", "-o", "cut.zst", status=1).stderr
    assert Path("cut.zst").read_bytes() == before
    assert "cut short" in run(ANALYZER, "cut.zst", "-o", "copy.zst").stderr
    assert text_of("copy.zst").endswith("\n") and not report("copy.zst")["complete"]
    assert report("copy.zst")["totals"] == report("cut.zst")["totals"]


def test_failure_leaves_every_file_as_it_was():
    record_stripped()
    Path("bad").write_text(text_of("out.zst").replace("\n+ 1", "\n+ ffff"))

    def files():
        return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    before = files()
    run(ANALYZER, "bad", "-o", "out.zst", status=1)
    full = run(ANALYZER, "-o", "out.zst", status=1, preexec_fn=fill_disk, restore_signals=False)
    assert "cannot write out.zst" in full.stderr
    assert run(ANALYZER, "-o", "out.zst", status=None, preexec_fn=fill_disk).returncode < 0
    with open("whole.zst", "r+b") as file:
        fcntl.fcntl(file, fcntl.F_OFD_SETLK,
                    struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 0, 2, 0))
        assert "still being recorded" in run(ANALYZER, "-o", "whole.zst", status=1).stderr
    assert files() == before


@pytest.mark.parametrize("arguments, status, message", [
    ("--debug-paths=nowhere", 1, "cannot search nowhere"),
    ("--sysroot=nowhere", 1, "not a directory"),
    ("--debuginfod", 1, "set DEBUGINFOD_URLS"),
    ("--extra-paths=", 2, "expected a path"),
    ("a b -o c.zst", 2, "one recording"),
    ("--at=1s -o c.zst", 2, "every event"),
])
def test_requests_that_cannot_work(arguments, status, message):
    assert message in run(ANALYZER, *arguments.split(), status=status,
                          env={"DEBUGINFOD_URLS": ""}).stderr
