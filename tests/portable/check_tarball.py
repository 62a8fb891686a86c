"""The tarball of `make portable`, on systems with nothing installed. Only .ci/portable runs this.

HT_BUILD_DIR is the build that makes it. HT_BARE_ROOT is the place of a Debian 13 root that gets no
packages, and HT_OLD_GLIBC the directory of glibc 2.34's libraries. It needs root's rights.
"""
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from lib import harness, support
from lib.recording import Recording

TREE = "a tree"


@pytest.fixture(scope="module")
def tree():
    support.run("make", "-s", "-C", support.BIN, "portable", env={"MAKEFLAGS": ""}, timeout=900)
    (tarball,) = support.BIN.glob("heaptrace-*-linux-*.tar.gz")
    directory = harness.shared_directory() / TREE
    directory.mkdir()
    support.run("tar", "-xf", tarball, "--strip-components=1", "-C", directory)
    return directory


@pytest.fixture(scope="module")
def debian(tree):
    """Runs a shell command in the root, beside the tree and a Rust program."""
    root = Path(os.environ["HT_BARE_ROOT"]).resolve()
    enter = (support.TESTS / "roots/run.sh", "trixie", root)
    support.run(*enter, "true", timeout=900)
    project = shutil.copytree(support.SOURCE / "contrib/bench/workloads/wordcount",
                              harness.shared_directory() / "wordcount")
    support.run("cargo", "build", "--release", "--offline", "--target-dir=target", cwd=project,
                timeout=900)
    with tempfile.TemporaryDirectory(dir=root / "opt") as place:
        shutil.copytree(tree, Path(place, TREE))
        shutil.copy(project / "target/release/wordcount", place)
        start = f"cd /opt/{Path(place).name} && rm -f *.zst && tree=$PWD/'{TREE}' && "
        yield lambda command: support.run(*enter, "sh", "-ec", start + command).stdout


# The loader splits LD_PRELOAD at spaces.
@pytest.mark.parametrize("tracing", [
    'ln -sfn "$tree" link && LD_PRELOAD=$PWD/link/lib/libheaptrace.so',
    'LD_LIBRARY_PATH=$tree/lib LD_PRELOAD=libheaptrace.so',
    '"$tree/bin/heaptrace"'])
def test_the_headline_commands_on_debian_13(debian, tracing):
    summary, _, collapsed = debian(f"""{tracing} ./wordcount 1000
        "$tree/bin/heaptrace-analyze" out.zst
        echo ====
        "$tree/bin/heaptrace-analyze" --collapse-crates=rayon,std""").partition("====")
    for report in (summary, collapsed):
        assert re.search(r"wordcount::make_document +src/main\.rs:7\b", report), report
        assert re.search(r"wordcount::count_words +src/main\.rs:14\b", report), report
    assert "[rayon, std]" in collapsed and "rayon_core::" not in collapsed


def test_with_glibc_234_and_no_other_file(tree):
    root = Path("root").resolve()
    shutil.copytree(os.environ["HT_OLD_GLIBC"], root / "lib64", ignore=lambda _, names: [
        name for name in names if not re.match(r"ld-linux|lib[cm]\.so\.", name)])
    shutil.copytree(tree, root / TREE)
    for name in ("dev", "proc"):
        (root / name).mkdir()
    support.build("portable/own_glibc.c", output=root / "program")

    def run(*command):
        script = 'mount --rbind /dev root/dev; mount --rbind /proc root/proc; chroot root "$@"'
        return support.run("unshare", "--mount", "sh", "-ec", script, "-", *command).stdout

    assert run(f"/{TREE}/bin/heaptrace", "/program").startswith("2.34\n")
    assert Recording(root / "out.zst").calls() == 10
    assert re.search(r"marked_site +\S*check\.h:\d+", run(f"/{TREE}/bin/heaptrace-analyze"))


def bundled(tree):
    return sorted(path.name for path in tree.glob("lib/heaptrace/lib*"))


@pytest.mark.parametrize("unwinder", ["fast", "libunwind"])
def test_the_program_gets_none_of_its_libraries(tree, unwinder):
    assert "liblzma.so.5" in bundled(tree)
    command = (harness.program("portable/own_libraries.c"), *bundled(tree))
    traced = support.run(tree / "bin/heaptrace", *command, env={"HEAPTRACE_UNWIND": unwinder})
    assert traced.stdout == support.run(*command).stdout
    assert harness.finished().allocations > 0


def test_each_library_has_a_notice_and_a_source(tree):
    licences = tree / "share/doc/heaptrace/licenses"
    rows = re.findall(r"(?m)^(lib\S+) +(\S+\.txt) +\S+=\d\S*$", (licences / "README").read_text())
    assert sorted(library for library, _ in rows) == sorted([*bundled(tree), "libiberty.a"])
    for _, notice in rows:
        assert "copyright" in (licences / notice).read_text().lower()
    assert {"heaptrace.txt", "GPL-3.txt", "LGPL-3.txt"} <= set(os.listdir(licences))
    assert list(licences.parent.glob("heaptrace-*.tar.xz"))


@pytest.mark.parametrize("code, flags, version", [
    ("arc4random", (), "2.36"),
    ("getpid", ("-Wl,-z,pack-relative-relocs",), "ABI_DT_RELR")])
def test_a_file_that_needs_a_newer_glibc_is_refused(tree, code, flags, version):
    stage = Path("stage/usr")
    shutil.copytree(tree / "lib", stage / "lib", ignore=shutil.ignore_patterns("lib*.so.*"))
    support.run("gcc", "-shared", "-fPIC", "-xc", "-", "-o", stage / "lib/new.so", *flags,
                input=f"int {code}(void); int f(void) {{ return {code}(); }}")
    Path("source.tar.xz").touch()
    refusal = support.run(
        support.SOURCE / "contrib/portable/pack.sh", "name", "source.tar.xz", status=1,
        env={"STAGE": "stage", "PREFIX": "/usr", "HELPERDIR": "/usr/lib/heaptrace", "CC": "gcc",
             "LINK_FLAGS": ""})
    assert f"new.so needs GLIBC_{version}\n" in refusal.stderr
    assert not list(Path().glob("name*"))
