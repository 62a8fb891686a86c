"""The search for entry points harms nothing, and its cache only ever saves time."""
import functools
import os
import shutil
from pathlib import Path

import pytest

from allocators.builds import (KNOWN_FIGURES, RENAMED_MIMALLOC, built, hookless_jemalloc, plugin,
                               prefixed_jemalloc, renamed_mimalloc, with_own_malloc)
from allocators.figures import check_known_figures
from lib import support
from lib.harness import finished

# jemalloc's thread-local storage is too large for dlopen's default reserve.
ROOM = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"}


@pytest.fixture(autouse=True)
def cache(own_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/heaptrace"


@functools.cache
def jemalloc_plugin(*flags):
    return plugin("own_malloc", "own_free", *flags, *prefixed_jemalloc(hookless_jemalloc()[0]),
                  "-Wl,-z,nodelete")


def mimalloc_plugin():
    return plugin("mi_malloc", "mi_free", *renamed_mimalloc())


def host(scenario, library):
    """Returns the plugin's calls, and the warnings. The host's own calls must all be there."""
    program = built("allocators/programs/busy_host.c", "-rdynamic")
    calls = int(support.trace(program, scenario, library, env=ROOM).stdout)
    recording = finished()
    assert recording.calls() == calls
    return recording.calls("plugin_work"), " ".join(recording.records["#warning"])


@pytest.mark.parametrize("library", [jemalloc_plugin, mimalloc_plugin])
def test_a_plugin_arrives_among_threads(library):
    assert host("plain", library()) == (300, "")
    assert finished().live_blocks("plugin_work") == 30


def test_wrong_guesses_stay_in_the_sandbox():
    library = jemalloc_plugin(support.TESTS / "allocators/programs/false_entry_points.c")
    assert host("plain", library) == (300, "")
    assert not Path("escaped").exists()


@pytest.mark.parametrize("scenario", ["hidden_filter", "no_new_privileges"])
def test_without_a_sandbox_nothing_is_redirected(scenario):
    calls, warnings = host(scenario, mimalloc_plugin())
    assert calls == 0 and f"{RENAMED_MIMALLOC} has a built-in mimalloc that cannot be" in warnings


def test_a_cached_plan_needs_no_trial(cache):
    host("plain", mimalloc_plugin())
    assert host("no_new_privileges", mimalloc_plugin()) == (300, "")
    assert host("hidden_filter", mimalloc_plugin())[0] == 0
    cache.chmod(0o777)
    assert host("no_new_privileges", mimalloc_plugin())[0] == 0


def flip_a_byte(file):
    contents = bytearray(file.read_bytes())
    contents[70] ^= 1
    file.write_bytes(contents)


def replace_with_pipe(file):
    file.unlink()
    os.mkfifo(file)


def replace_directory_with_file(file):
    shutil.rmtree(file.parent)
    file.parent.touch()


@pytest.mark.parametrize("damage", [flip_a_byte, lambda file: os.truncate(file, 100),
                                    replace_with_pipe, replace_directory_with_file])
def test_a_damaged_cache(damage, cache):
    check_known_figures(with_own_malloc(), "malloc")
    [file] = cache.iterdir()
    damage(file)
    check_known_figures(with_own_malloc(), "malloc")


@pytest.mark.parametrize("home, is_used", [("/nonexistent", False), ("", False), (None, True)])
def test_the_cache_is_in_the_home_directory_by_default(home, is_used, tmp_path):
    check_known_figures(with_own_malloc(), "malloc", XDG_CACHE_HOME="",
                        HOME=tmp_path if home is None else home)
    assert bool(list(tmp_path.glob(".cache/heaptrace/*"))) == is_used


def test_the_cache_goes_by_contents_and_not_by_name_or_time(cache):
    shutil.copy(with_own_malloc(), "program")
    check_known_figures("./program", "malloc")
    [file] = cache.iterdir()
    written = file.stat().st_mtime_ns
    check_known_figures(shutil.copy("program", "./renamed"), "malloc")
    assert list(cache.iterdir()) == [file] and file.stat().st_mtime_ns == written

    times = os.stat("program")
    Path("program").write_bytes(with_own_malloc("-O0").read_bytes())
    os.utime("program", ns=(times.st_atime_ns, times.st_mtime_ns))
    check_known_figures("./program", "malloc")


def test_code_that_differs_from_its_file_is_left_alone():
    library = plugin("own_malloc", "own_free", support.TESTS / "allocators/programs/self_patch.c",
                     *prefixed_jemalloc(hookless_jemalloc()[0]), "-Wl,-z,nodelete")
    calls, warnings = host("plain", library)
    assert calls == 0 and "differs from its file" in warnings


def test_a_policy_against_writable_code():
    program = built("allocators/programs/deny_writable_code.c", "-lseccomp")
    command = [program, "env", f"LD_PRELOAD={support.SHIM}",
               built(KNOWN_FIGURES, *hookless_jemalloc())]
    assert support.run(*command).stdout == support.run(command[-1]).stdout
    assert "the system forbids rewriting its code" in finished().records["#warning"][0]
