#!/usr/bin/python3 -B
"""Runs a command in an emulated arm64 system with Debian's kernel, and exits with its status.

    tests/cross/build.sh arm64 build/cross/arm64
    tests/cross/emulate.py pytest -q tests/tracing/test_cases.py
    tests/cross/emulate.py --kernel trixie/linux-image-arm64-16k getconf PAGESIZE
    tests/cross/emulate.py sh -c 'cd $TMPDIR && heaptrace ls && heaptrace-analyze'

The guest has no network. It can read the source tree and the cross build under their usual paths,
starts in the source tree, and has the build in PATH and HT_PREFIX. It gets our HT_ variables. It
can write to $TMPDIR, which is lost at the end. Its compilers and binutils are this machine's cross
tools, which see the source tree and $TMPDIR. The first run downloads the guest's packages.
"""
import argparse
import lzma
import os
import py_compile
import re
import selectors
import shlex
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parent.parent
PACKAGES = """base-passwd bash busybox-static coreutils dash findutils grep libc-bin libdeflate0
    libdw1 libgoogle-perftools-dev libjemalloc-dev libmimalloc-dev libncursesw6 libstdc++6
    libunwind-dev mount ncurses-base perl-base procps python3-pytest sed sqlite3 strace util-linux
    zstd""".split()
MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p"]
CROSS_TOOLS = ["addr2line", "ar", "g++", "gcc", "nm", "objcopy", "objdump", "readelf", "strip"]
FORWARDED = {name: f"aarch64-linux-gnu-{name}" for name in CROSS_TOOLS} | {
    "heaptrack_print": "heaptrack_print"}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, help="the directory that build.sh was given",
                        default=os.environ.get("HT_ARM64_DIR", SOURCE / "build/cross/arm64"))
    parser.add_argument("--downloads", type=Path, help="where to keep the guest's packages",
                        default=os.environ.get("HT_ARM64_DOWNLOADS"))
    parser.add_argument("--kernel", default="linux-image-arm64", metavar="[RELEASE/]PACKAGE")
    parser.add_argument("--release", default="", help="of the guest's libraries and programs, "
                        "such as trixie; by default this machine's")
    # The emulator's own algorithm for pointer authentication is much faster than Arm's.
    parser.add_argument("--cpu", default="max,pauth-impdef=on", help="as for qemu")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--share", type=Path, action="append", default=[], metavar="DIRECTORY",
                        help="another directory that the guest may read")
    parser.add_argument("--timeout", type=int, default=3600, metavar="SECONDS")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    options.build = options.build.resolve()
    options.downloads = (options.downloads or options.build).resolve()
    if not options.command or not (options.build / "installed").is_dir():
        parser.error("a command and a cross build are needed")
    return options


def unpacked(directory, release, packages):
    subprocess.run([HERE / "unpack.sh", "arm64", release, directory, *packages], check=True)
    return directory


def compile_python(root):
    """Fills the guest's cache of bytecode, if it has our Python. It would take a minute itself."""
    cache, version = root / "bytecode", "python%d.%d" % sys.version_info[:2]
    if not cache.exists() and (root / "usr/lib" / version).exists():
        for source in root.glob("usr/lib/python3*/**/*.py"):
            path = source.relative_to(root)
            py_compile.compile(source, cache / path.with_suffix(
                f".{sys.implementation.cache_tag}.pyc"), f"/{path}", quiet=2)
    cache.mkdir(exist_ok=True)
    return cache


def modules_in_order(kernel):
    """The contents of MODULES and of what they need, but for those that the kernel has built in."""
    paths = {path.name.split(".")[0].replace("-", "_"): path
             for path in (kernel / "usr/lib/modules").rglob("*.ko*")}
    found = {}

    def add(name):
        if name in paths and name not in found:
            code = paths[name].read_bytes()
            code = lzma.decompress(code) if paths[name].suffix == ".xz" else code
            for needed in re.search(rb"\0depends=([^\0]*)", code)[1].decode().split(","):
                add(needed.replace("-", "_"))
            found[name] = code

    for name in MODULES:
        add(name)
    return found.values()


def write_initial_files(directory, root, kernel, shares, script):
    """The guest's root file system, which guest_init.sh completes."""
    tree = directory / "initial"
    for name in ("modules", "forwarded"):
        (tree / name).mkdir(parents=True)
    shutil.copy(root / "usr/bin/busybox", tree)
    shutil.copy(HERE / "guest_init.sh", tree / "init")
    for name in FORWARDED:
        shutil.copy(HERE / "guest_forward.sh", tree / "forwarded" / name)
    for number, code in enumerate(modules_in_order(kernel)):
        (tree / f"modules/{number:02}.ko").write_bytes(code)
    (tree / "shares").write_text("".join(f"{tag} {path}\n" for tag, path in shares.items()))
    (tree / "command").write_text(script)
    subprocess.run("chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 >../initial.cpio",
                   shell=True, cwd=tree, check=True)
    return directory / "initial.cpio"


def guest_script(options, scratch):
    installed = options.build / "installed"
    settings = {name: value for name, value in os.environ.items() if name.startswith("HT_")} | {
        "HT_PREFIX": installed, "HOME": "/root", "LANG": "C.UTF-8",
        "PATH": f"/forwarded:{installed}/bin:/usr/bin:/usr/sbin", "TMPDIR": scratch,
        "PYTHONPYCACHEPREFIX": "/bytecode", "PYTEST_ADDOPTS": "-p no:cacheprovider"}
    words = [f"{name}={value}" for name, value in settings.items()] + options.command
    return (f"mkdir -pm 1777 {shlex.quote(str(scratch))} && cd {shlex.quote(str(SOURCE))} && "
            f"exec env -i {shlex.join(words)}\n")


def modification_times(scratch):
    return {path: path.lstat().st_mtime_ns for path in scratch.rglob("[!.]*") if not path.is_dir()}


def run_forwarded(scratch, sysroot):
    """The other half of guest_forward.sh."""
    directory, name, *arguments = os.fsdecode((scratch / ".request").read_bytes()).split("\0")[:-1]
    if name in ("gcc", "g++"):
        arguments.insert(0, f"--sysroot={sysroot}")
    archive = scratch / ".files"
    subprocess.run(["tar", "--warning=no-timestamp", "-xof", archive, "-C", scratch], check=True)
    before = modification_times(scratch)
    result = subprocess.run([FORWARDED[name], *arguments], cwd=directory, capture_output=True,
                            stdin=subprocess.DEVNULL)
    with tarfile.open(archive, "w") as answer:
        answer.add(scratch / ".anchor", ".anchor")
        for path, _ in modification_times(scratch).items() - before.items():
            answer.add(path, path.relative_to(scratch))
    for path in before.keys() | modification_times(scratch).keys():
        path.unlink(missing_ok=True)
    (scratch / ".stdout").write_bytes(result.stdout)
    (scratch / ".stderr").write_bytes(result.stderr)
    return result.returncode


def serve(ports, scratch, sysroot):
    """Until the guest is off. Returns the command's status, or None if there was none."""
    status = None
    with selectors.DefaultSelector() as selector:
        for name, port in ports.items():
            selector.register(port, selectors.EVENT_READ, name)
        while selector.get_map():
            for key, _ in selector.select():
                data = key.fileobj.recv(1 << 16)
                if not data:
                    selector.unregister(key.fileobj)
                elif key.data == "output":
                    sys.stdout.buffer.write(data)
                    sys.stdout.flush()
                elif data == b"run\n":
                    key.fileobj.sendall(b"%d\n" % run_forwarded(scratch, sysroot))
                else:
                    status = int(data)
    return status


def emulate(options, directory):
    release, _, package = options.kernel.rpartition("/")
    kernel = unpacked(options.downloads / f"{package}-{release or 'own'}", release, [package])
    root = unpacked(options.downloads / f"guest-{options.release or 'own'}", options.release,
                    PACKAGES)
    scratch, bytecode = directory / "tmp", compile_python(root)
    scratch.mkdir()
    readable = sorted(path.resolve() for path in [SOURCE, options.build, *options.share])
    shares = {f"share{number}": path for number, path in enumerate(readable)}
    initial = write_initial_files(directory, root, kernel, shares, guest_script(options, scratch))

    command = ["timeout", "--foreground", options.timeout, "qemu-system-aarch64", "-nodefaults",
               "-machine", "virt,gic-version=3", "-cpu", options.cpu, "-smp", options.cores,
               "-m", "4G", "-nic", "none", "-display", "none", "-no-reboot",
               "-serial", f"file:{directory}/console",
               "-kernel", next(kernel.glob("boot/vmlinuz-*")), "-initrd", initial,
               "-append", "quiet panic=-1 mitigations=off cryptomgr.notests",
               "-device", "virtio-serial-pci"]
    writable = {"scratch": scratch, "bytecode": bytecode}
    for tag, path in (shares | writable | {"usr": root / "usr", "etc": root / "etc"}).items():
        command += ["-virtfs", f"local,path={str(path).replace(',', ',,')},mount_tag={tag},"
                    "security_model=none,multidevs=remap" + ",readonly=on" * (tag not in writable)]
    pairs = {name: socket.socketpair() for name in ("output", "control")}
    for number, (name, (_, theirs)) in enumerate(pairs.items(), 1):
        command += ["-chardev", f"socket,id={name},fd={theirs.fileno()}",
                    "-device", f"virtserialport,chardev={name},nr={number}"]
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL,
                          pass_fds=[theirs.fileno() for _, theirs in pairs.values()]) as emulator:
        for _, theirs in pairs.values():
            theirs.close()
        try:
            status = serve({name: ours for name, (ours, _) in pairs.items()}, scratch, root)
        finally:
            emulator.terminate()
    if status is None:
        sys.exit("The guest did not finish. Its console:\n" +
                 (directory / "console").read_text(errors="replace"))
    return status


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="ht-", dir="/tmp") as temporary:
        sys.exit(emulate(parse_arguments(), Path(temporary)))
