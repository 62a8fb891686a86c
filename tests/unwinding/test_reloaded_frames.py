"""The rules of an unloaded library must not unwind the one that takes its place."""
import collections
import platform

import pytest

from lib import support
from lib.harness import finished, program


@pytest.mark.parametrize("frame_bytes", [256, 65536 + 256])
def test_frames_of_half_the_size(frame_bytes):
    """An old rule would skip every other frame, and still arrive at main."""
    libraries = [support.build(f"unwinding/reloaded_frames_{platform.machine()}.S", "-shared",
                               f"-DFRAME_BYTES={size}", output=f"frames{size}.so")
                 for size in (2 * frame_bytes, frame_bytes)]
    result = support.trace(program("unwinding/reloaded_frames.c"), *libraries * 2)
    addresses = result.stdout.split()
    assert addresses[2] == addresses[3]
    depths = collections.Counter()
    for stack, calls in finished().callers("descend").items():
        depths[stack.index("main")] += calls
    assert depths == {4: 200, 8: 200}
