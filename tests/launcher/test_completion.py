"""Bash completion, as installed."""
import os
import re
from pathlib import Path

import pytest

from lib import support
from lib.harness import installed

DRIVER = """. /usr/share/bash-completion/bash_completion && . "$0" || exit
    COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDS=("${@:2}") COMP_CWORD=$(($# - 2))
    compopt() { :; }
    function=$(complete -p "$2" | cut -d' ' -f3) && "$function" "$2"
    printf '%s\n' "${COMPREPLY[@]}" """


def complete(line):
    words = re.findall(r"=|[^ =]+", line) + [""] * line.endswith(" ")
    script = installed() / "share/bash-completion/completions" / words[0]
    result = support.run("bash", "-c", DRIVER, script, line, *words,
                         env={"PATH": f"{installed()}/bin:{os.environ['PATH']}"})
    assert result.stderr == ""
    return set(result.stdout.split())


@pytest.mark.parametrize("line, expected", [
    ("heaptrace --fol", {"--follow-children"}),
    ("heaptrace -q -o no", {"notes.txt"}),
    ("heaptrace --sample ", set()),
    ("heaptrace -o run.zst heaptrace-ana", {"heaptrace-analyze"}),
    ("heaptrace --sample=1K -- heaptrace-ana", {"heaptrace-analyze"}),
    ("heaptrace --sample=1K heaptrace --ra", {"--raw"}),
    ("heaptrace --analyze --bot", {"--bottom-up"}),
    ("heaptrace-analyze --collapse", {"--collapse-crates="}),
    ("heaptrace-analyze --cost=al", {"allocations", "allocated"}),
    ("heaptrace-analyze --cost=un", {"unreachable"}),
    ("heaptrace-analyze --hol", {"--holders"}),
    ("heaptrace-analyze --format su", {"suppressions"}),
    ("heaptrace-analyze --format j", {"json"}),
    ("heaptrace-analyze --by=t", {"thread"}),
    ("heaptrace-analyze --diff ru", {"run.zst"}),
    ("heaptrace-analyze --tree ", {"run.zst"}),
])
def test_completion(line, expected):
    Path("run.zst").touch()
    Path("notes.txt").touch()
    assert complete(line) == expected
