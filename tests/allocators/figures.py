"""Compares a recording with the figures that its program has printed."""
import json

from lib import support
from lib.harness import finished
from lib.recording import Recording


def check_known_figures(program, allocator, **settings):
    known = json.loads(support.trace(program, env=settings).stdout)
    recording = finished(below="work")
    assert (recording.allocations, recording.allocated_bytes, recording.peak_bytes,
            recording.live_bytes) == tuple(known[name] for name in (
                "allocations", "allocated_bytes", "peak_bytes", "leaked_bytes"))
    assert not recording.records["#warning"]
    assert [name.split()[0] for name in recording.records["#allocator"]] == [allocator]
    return known, recording


def innermost(recording):
    return {recording.frames[recording.nodes[recording.infos[info][1]][0]][-1][0].split(".")[0]
            for info in recording.allocated}


def check_own_entries(program, allocator, **settings):
    # Debian's mimalloc is built as C, and aborts where it should throw.
    throws = allocator != "mimalloc"
    books = support.trace(program, *["throw"] * throws, env=settings).stdout
    recording = finished(below="work")
    assert [recording.allocations, recording.allocated_bytes, recording.peak_bytes,
            recording.live_bytes] == [int(figure) for figure in books.split()]
    assert not recording.records["#warning"]
    reserve = Recording(below="set_aside")
    assert (reserve.allocated_bytes, reserve.live_bytes) == (4321 * throws, 0)
    return recording
