"""Runs programs under the shim, and waits for their recordings.

HT_FULL=1 runs them at full size: 20 rounds of each case, 100 kills, the workloads unshortened.
"""
import atexit
import contextlib
import fcntl
import functools
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lib import support
from lib.recording import Recording

FULL = os.environ.get("HT_FULL") == "1"
PRELOAD = {"LD_PRELOAD": support.SHIM}
QUIET = {"HEAPTRACE_QUIET": 1}
NOBODY = 65534


@functools.cache
def shared_directory():
    """A directory for this test file's whole run, which any user can read."""
    directory = Path(tempfile.mkdtemp(prefix="heaptrace-test-"))
    directory.chmod(0o755)
    atexit.register(shutil.rmtree, directory)
    return directory


@functools.cache
def program(source, *flags, name=None, compiler=None):
    """Builds a file, named relative to tests/, once for this run. Any user can execute it."""
    directory = Path(tempfile.mkdtemp(dir=shared_directory()))
    built = support.build(source, *flags, output=directory / (name or Path(source).stem),
                          compiler=compiler)
    for path in (directory, built):
        path.chmod(0o755)
    return built


def scripted(script):
    """The command that carries out these steps, which scripted_steps.c lists."""
    return [program("lib/programs/scripted_steps.c"), *script.split()]


@functools.cache
def installed():
    """An installed tree that is not where it was configured to be."""
    tree = shared_directory() / "installed"
    if "HT_PREFIX" in os.environ:
        return shutil.copytree(support.PREFIX, tree, symlinks=True)
    support.run("make", "-s", "-C", support.BIN, "install", f"DESTDIR={tree}",
                env={"MAKEFLAGS": ""}, umask=0o022)
    return next(tree.glob("**/bin/heaptrace")).parent.parent


def shim_in(tree):
    return next(tree.glob("lib*/**/libheaptrace.so"))


def unprivileged():
    """Options for support.run(): not as root, in a new directory that is open to that user."""
    directory = Path(tempfile.mkdtemp(dir=shared_directory()))
    directory.chmod(0o777)
    identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
    return {"cwd": directory, **identity}


@functools.cache
def namespaces(*kinds):
    """A prefix for unshare that works here: a chroot allows no user namespace."""
    for way in (["--map-root-user"], [], ["--propagation=unchanged"]):
        if support.run("unshare", *way, *kinds, "true", status=None).returncode == 0:
            return ["unshare", *way, *kinds]
    raise AssertionError("this test needs root or unprivileged user namespaces")


def open_terminal():
    """As os.openpty(). A bare chroot has no /dev/pts, so there a child mounts a private one."""
    with contextlib.suppress(OSError):
        return os.openpty()
    ours, theirs = socket.socketpair()
    with ours, theirs:
        script = 'mount -t devpts none /dev/pts || exit; "$@"; umount -l /dev/pts'
        send = "import os, socket as s; s.send_fds(s.socket(fileno=0), [b'.'], os.openpty())"
        support.run(*namespaces("--mount"), "sh", "-c", script, "-", sys.executable, "-c", send,
                    stdin=theirs)
        theirs.close()
        return socket.recv_fds(ours, 1, 2)[1]


def eventually(condition):
    deadline = time.monotonic() + support.TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def is_at_rest(path):
    """Whether the lock that a writer holds until it has finished is free."""
    with open(path, "rb") as file:
        lock = struct.pack("hhqqi4x", fcntl.F_RDLCK, os.SEEK_SET, 0, 1, 0)
        return struct.unpack_from("h", fcntl.fcntl(file, fcntl.F_OFD_GETLK, lock))[0] == \
            fcntl.F_UNLCK


def finished(path="out.zst", **options):
    """The recording, once its writer is done; it must be whole."""
    eventually(lambda: is_at_rest(path))
    recording = Recording(path, **options)
    assert recording.ending and not recording.records["#lost"], recording.records
    return recording


def recordings():
    return sorted(path.name for path in Path().glob("*.zst"))


def writer_of(path="out.zst"):
    """The pid of the writer that has this test's recording open."""
    wanted = Path(path).resolve()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "exe").readlink().name == "heaptrace-writer" and any(
                    link.readlink() == wanted for link in (process / "fd").iterdir()):
                return int(process.name)
    return None


@contextlib.contextmanager
def started(*command, env=PRELOAD, **options):
    """A command on pipes, in a session of its own, which is killed if it takes too long."""
    def give_up(*_):
        raise AssertionError(f"{command} hangs")

    process = subprocess.Popen([str(word) for word in command], env=support.environment(**env),
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                               stderr=subprocess.PIPE, start_new_session=True,
                               preexec_fn=default_signals, **options)
    previous = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(support.TIMEOUT)
    with process:
        try:
            yield process
        finally:
            signal.alarm(0)
            signal.signal(signal.SIGALRM, previous)
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def default_signals():
    """For preexec_fn: a shell leaves these ignored in what it runs in the background."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
