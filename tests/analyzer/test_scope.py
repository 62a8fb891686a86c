"""A report's heading claims no selection that was not applied to its figures."""
from pathlib import Path

import pytest

from lib import support
from lib.recording_builder import RecordingBuilder, refusal


@pytest.fixture(autouse=True)
def two_threads(own_directory):
    recording = RecordingBuilder("I 1000 100", "#thread 1 64")
    recording.allocate("main;early", 1)
    recording.tick(10, mark="middle")
    recording.lines += ["R 5", "#thread 2 65", "#stack-used 1 1000 exact"]
    recording.allocate("worker;late", 2, thread=2)
    recording.tick(20)
    recording.lines += ["#memory 5000 5000 5000 3"]
    recording.save()


@pytest.mark.parametrize("selection", ["--thread", "--filter-bt-function"])
def test_the_memory_table_refuses_to_select_blocks(selection):
    assert f"leave out {selection}" in refusal("--memory", selection, "2", status=2)


def test_the_memory_table_is_said_to_be_of_the_whole_process():
    assert "the whole process" in support.report("--from=middle", "--memory")["scope"][-1]


def test_suppressions_in_a_window_give_a_warning():
    Path("rules").write_text("leak:early\n")
    assert "does not apply" in support.report("--at=middle", "--suppressions=rules")["warnings"][0]
