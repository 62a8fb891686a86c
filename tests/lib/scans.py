"""Reads the scans in a recording, without the analyzer."""
import collections
import dataclasses
import subprocess

from lib import harness
from lib.recording import numbers


@dataclasses.dataclass
class Scan:
    cause: str
    pause_us: int
    live: tuple
    direct: tuple = (0, 0)  # Bytes and blocks, like the other pairs.
    indirect: tuple = (0, 0)
    shared: tuple = (0, 0)
    retained: dict = dataclasses.field(default_factory=dict)  # By (kind, thread, name).

    @property
    def unreachable(self):
        return add(self.direct, self.indirect)


def add(*pairs):
    return tuple(map(sum, zip(*pairs)))


def read_scans(path="out.zst"):
    """The scans and the reasons for none, each in order. Every scan's sums must agree."""
    harness.eventually(lambda: harness.is_at_rest(path))
    text = subprocess.run(["zstd", "-dc", path], capture_output=True, check=True).stdout.decode()
    scans, refusals, room = [], [], collections.Counter()
    for line in text.splitlines():
        if not line.startswith("#"):
            continue
        tag, *words = line.split(" ")
        if tag == "#scan":
            pause, *live = numbers(" ".join(words[1:]))
            scan = Scan(words[0], pause, tuple(live))
        elif tag == "#unreachable":
            fields = numbers(" ".join(words))
            scan.direct = add(scan.direct, fields[1:3])
            scan.indirect = add(scan.indirect, fields[3:])
        elif tag == "#holder":
            is_shared, thread, _, *held = numbers(" ".join(words[1:6]))
            key = (words[0], thread, " ".join(words[6:]))
            if is_shared:
                scan.shared = add(scan.shared, held)
            else:
                scan.retained[key] = add(scan.retained.get(key, (0, 0)), held)
            room[0] = held[0]
        elif tag == "#held":
            depth, _, held, _, own, _ = numbers(" ".join(words))
            room[depth - 1] -= held
            room[depth] = held - own
            assert room[depth - 1] >= 0 <= room[depth], line
        elif tag == "#scan-end":
            assert add(scan.unreachable, scan.shared, *scan.retained.values()) == scan.live
            scans.append(scan)
        elif tag == "#unscanned":
            refusals.append(" ".join(words[1:]))
    return scans, refusals


def only_scan(path="out.zst"):
    scans, refusals = read_scans(path)
    assert len(scans) == 1 and not refusals, refusals
    return scans[0]


def only_refusal(path="out.zst"):
    scans, refusals = read_scans(path)
    assert len(refusals) == 1 and not scans
    return refusals[0]
