"""Sizes and durations are spelled alike wherever they are accepted."""
import pytest

from lib import support
from lib.harness import finished
from lib.recording_builder import RecordingBuilder

# The text, then its value where K is 1024 and where K is 1000.
SIZES = [
    ("4096", 4096, 4096),
    ("4096iB", 4096, 4096),
    ("512kb", 512 << 10, 512_000),
    ("3Ki", 3072, 3072),
    ("2 MIB", 2 << 20, 2 << 20),
    ("1T", 1 << 40, 10**12),
]
IMPOSSIBLE_PID = 2**31 - 1  # Far above the kernel's limit.


def fail_if(check, size=1, ms=1):
    """Runs the check on a recording with that peak and runtime."""
    recording = RecordingBuilder()
    recording.allocate("f", size)
    recording.tick(ms - 1)  # The runtime includes the millisecond of the last tick.
    return support.run(support.ANALYZER, recording.save(), "--fail-if", check, status=None)


def is_a_duration_to_the_launcher(text):
    result = support.run(support.LAUNCHER, "-p", IMPOSSIBLE_PID, "--duration", text, status=None)
    assert result.returncode in (1, 2), result.stderr
    return result.returncode == 1


@pytest.mark.parametrize("text, binary, decimal", SIZES)
def test_sizes(text, binary, decimal):
    support.run(support.LAUNCHER, "--sample", text, "true")
    assert finished().records["#sample"] == [f"{binary:x}"]
    support.trace("true", env={"HEAPTRACE_SAMPLE": text, "HEAPTRACE_OUTPUT": "bare.zst"})
    assert finished("bare.zst").records["#sample"] == [f"{binary:x}"]
    assert fail_if(f"peak=={text}", size=decimal).returncode == 3


@pytest.mark.parametrize("text, size", [("1.5M", 1_500_000), ("1.5Ki", 1536)])
def test_only_limits_may_have_fractions(text, size):
    assert fail_if(f"peak=={text}", size=size).returncode == 3
    support.run(support.LAUNCHER, "--sample", text, "true", status=2)
    assert "HEAPTRACE_SAMPLE must" in support.trace("true", env={"HEAPTRACE_SAMPLE": text}).stderr


@pytest.mark.parametrize("text", ["7X", "1e3", "1KK", "M"])
def test_words_that_are_not_sizes(text):
    assert "--sample needs" in support.run(support.LAUNCHER, "--sample", text, "true",
                                           status=2).stderr
    assert "HEAPTRACE_SAMPLE must" in support.trace("true", env={"HEAPTRACE_SAMPLE": text}).stderr
    assert fail_if(f"peak>{text}").returncode == 2


@pytest.mark.parametrize("text, ms", [("200ms", 200), ("1.001s", 1001), ("3", 3000),
                                      ("2 min", 120_000), (".5h", 1_800_000)])
def test_durations(text, ms):
    assert is_a_duration_to_the_launcher(text)
    assert fail_if(f"runtime=={text}", ms=ms).returncode == 3
    recording = RecordingBuilder()
    for tick in (ms - 1, ms, ms + 1):
        recording.allocate("f", 1)
        recording.tick(tick)
    assert support.report("--at", text, recording.save())["totals"]["allocations"] == 2


@pytest.mark.parametrize("text", ["1e3", "1e3ms", "+5s", " 5s", "0x10"])
def test_numbers_that_name_marks_in_the_analyzer(text):
    assert is_a_duration_to_the_launcher(text)
    path = RecordingBuilder().save()
    assert "mark" in support.run(support.ANALYZER, path, "--at", text, status=1).stderr


@pytest.mark.parametrize("text", ["inf", "3weeks", "1m30", "s"])
def test_words_that_are_not_durations(text):
    assert not is_a_duration_to_the_launcher(text)
    assert fail_if(f"runtime>{text}").returncode == 2
