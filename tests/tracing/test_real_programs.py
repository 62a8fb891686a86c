"""Real programs behave as they do untraced, and leave valid recordings."""
import socket
import sys
from pathlib import Path

import pytest

from lib import support
from lib.harness import PRELOAD, QUIET, finished, recordings, started

FILES = {
    "Makefile": "all: a.o b.o c.o d.o\n\t@gcc $^ -o sum && ./sum\n"
                "%.o: part.c\n\t@gcc -O2 -DNAME=$* -DIS_$* -c $< -o $@\n",
    "part.c": '#include <stdio.h>\nint NAME(void) { return 1; }\n#ifdef IS_a\n'
              'int b(void), c(void), d(void);\n'
              'int main(void) { printf("%d\\n", a() + b() + c() + d()); }\n#endif\n',
    "Sum.java": """class Sum { public static void main(String[] none) {
        var list = java.util.stream.IntStream.range(0, 500000).parallel().mapToObj(i -> "n" + i)
            .toList();
        try { ((Object) null).hashCode(); } catch (NullPointerException e) { System.gc(); }
        System.out.println(list.stream().mapToInt(String::length).sum()); } }""",
}
COMMANDS = {
    "bash": ["bash", "-c", """trap 'echo caught' USR1; kill -USR1 $$
        for i in 1 2 3; do (echo $i | tr 1-3 a-c) & wait; done
        diff <(echo same) <(echo same) && echo "$(ls /proc/self/fd)"; wait; exit 3"""],
    "perl": ["perl", "-e", """use POSIX; my %h = map { $_ => "x" x $_ } 1..2000;
        if (!fork) { exit 5 } wait; print $? >> 8, " ", wait, " ", scalar(keys %h), `echo hi`"""],
    "git": ["sh", "-c", """export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
        rm -rf repo; git init -q -b main repo && cd repo && seq 5000 >numbers && git add . &&
        git -c user.name=test -c user.email=test@example.org commit -qm first && git gc -q &&
        git grep -c 77 && exec git rev-parse HEAD^{tree}"""],
    "node": ["node", "-e", """const {Worker} = require('worker_threads');
        let sum = 0; for (let i = 0; i < 200000; i++) sum += Buffer.alloc(100 + i % 99).length;
        const said = require('child_process').execSync('echo hi').toString();
        new Worker('', {eval: true}).on('exit', code => console.log(sum, said, code));"""],
    "java": ["java", "-XX:-UsePerfData", "Sum.java"],
    "make": ["make", "-srB", "-j4"],
}
FOLLOWING = pytest.mark.parametrize("follow", [{}, {"HEAPTRACE_FOLLOW": 1}],
                                    ids=["alone", "follow"])


@FOLLOWING
@pytest.mark.parametrize("name", COMMANDS)
def test_real_program(name, follow):
    for file, text in FILES.items():
        Path(file).write_text(text)
    settings = QUIET | follow | {"MAKEFLAGS": "", "MAKELEVEL": ""}
    plain = support.run(*COMMANDS[name], env=settings, status=3 if name == "bash" else 0)
    traced = support.trace(*COMMANDS[name], env=settings, status=plain.returncode)
    assert plain.stdout and (traced.stdout, traced.stderr) == (plain.stdout, plain.stderr)
    commands = [finished(file).command for file in recordings()]
    assert finished().allocations > 0
    if name == "make":
        assert sum("/cc1 " in command for command in commands) == (4 if follow else 0)


@FOLLOWING
def test_forking_server(follow):
    script = support.TESTS / "tracing/programs/forking_server.py"
    with started(sys.executable, script, 6, env=PRELOAD | QUIET | follow) as server:
        port = int(server.stdout.readline())
        for number in range(6):
            with socket.create_connection(("127.0.0.1", port)) as client:
                client.sendall(b"request %d\n" % number)
                assert client.makefile("rb").read() == b"REQUEST %d\n" % number
        assert server.communicate() == ("", "") and server.returncode == 0
    assert len([finished(file) for file in recordings()]) == (7 if follow else 1)
