"""Small random recordings, whose frames are of every kind that folding and blame tell apart."""
from lib.recording_builder import RecordingBuilder

REGISTRY = "/home/me/.cargo/registry/src/index"
CRATES = ["app", "util", "json", "tokio", "rayon", "crossbeam_deque", "std", "libc", "pool"]


def library(crate, function, line=1):
    return f"{crate}::{function}@{REGISTRY}/{crate}-1.0.0/src/{crate}.rs:{line}"


NAMED_FRAMES = [
    "app::run@/src/app.rs:10", "app::run@/src/app.rs:11", "app::work@/src/app.rs:20",
    "app::work::{{closure}}@/src/app.rs:20", "util::grow@/src/util.rs:5", "plain@/src/plain.c:3",
    "xmalloc@/src/plain.c:9", "util::lineless", "/lib/libc.so.6!qsort", "/lib/libc.so.6!strdup",
    library("json", "parse"), library("json", "parse", 2), library("json", "value"),
    library("tokio", "spawn"), library("tokio_core", "poll"), library("rayon", "join"),
    library("rayon_core", "steal"), library("crossbeam_deque", "pop"),
    "std::thread::scope@/rustc/0/library/std/src/thread.rs:7",
    "alloc::vec::push@/rustc/0/library/alloc/src/vec.rs:8",
]
STRIPPED_FRAMES = [
    "app+0x1@crates/pool/src/pool.rs?", "app+0x2@crates/pool/src/queue.rs?",
    "app+0x3@crates/util/src/text.rs?", "app+0x4@/rustc/0/library/std/src/io.rs?",
    f"app+0x5@{REGISTRY}/rayon-1.0.0/src/iter.rs?", "app+0x6", "app+0x7", "app+0x8",
]
# The page's tree opens with this many children in a row, so no node may have more.
STACKS = 20


def random_stack(chance, frames, others):
    """Often it branches off another stack. Some of its calls are inlined."""
    trunk = chance.choice(others) if others and chance.random() < 0.7 else []
    stack = trunk[:chance.randrange(len(trunk) + 1)]
    for frame in chance.choices(frames, k=chance.randrange(1, 9)):
        can_inline = stack and all("!" not in end and "+" not in end for end in (stack[-1], frame))
        if can_inline and chance.random() < 0.2:
            stack = [*stack[:-1], f"{stack[-1]}|{frame}"]
        else:
            stack = [*stack, frame]
    return stack


def random_recording(chance, path="out.zst"):
    frames = chance.sample(NAMED_FRAMES, chance.randrange(4, len(NAMED_FRAMES)))
    frames += STRIPPED_FRAMES * chance.choice([0, 0, 1, 4])
    stacks = []
    for _ in range(STACKS):
        stacks.append(random_stack(chance, frames, stacks))
    recording, live = RecordingBuilder(), []
    for ms in range(10, 60, 10):
        for stack in chance.choices(stacks, k=20):
            size = chance.randrange(1, 5000)
            block = recording.allocate(stack, size)
            if chance.random() < 0.3:
                recording.release(block, temporary=1)
            else:
                live.append((block, ";".join(stack), size))
        chance.shuffle(live)
        for _ in range(len(live) // 3):
            recording.release(live.pop()[0])
        recording.tick(ms)
    recording.scan({stack: (size, 1) for _, stack, size in live[:5]})
    return recording.save(path)
