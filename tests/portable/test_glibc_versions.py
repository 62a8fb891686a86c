"""What heaptrace loads into a program asks for no more than glibc 2.34, wherever it was built."""
import re

from lib import harness, support


def test_no_symbol_version_is_newer():
    directory = harness.shim_in(harness.installed()).parent
    for library in (directory / "libheaptrace.so", *directory.glob("heaptrace/*.so")):
        needs = support.run("readelf", "-VW", library).stdout.partition("Version needs")[2]
        versions = re.findall(r"Name: GLIBC_(\S+)", needs)
        assert versions
        for version in versions:
            # Names such as ABI_DT_RELR all came later.
            assert re.fullmatch(r"[\d.]+", version), library
            assert [int(part) for part in version.split(".")] <= [2, 34], library
