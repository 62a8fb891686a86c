"""A shell in a tmux server of its own."""
import contextlib
import shlex
import subprocess
from pathlib import Path

from lib import harness, support


class Terminal:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *words):
        return support.run("tmux", "-u", "-S", self.socket, *words).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def run(self, *command):
        """Its exit status is then shown as status=N."""
        Path("command").write_text(shlex.join(map(str, command)))
        self.press('eval "$(cat command)"; echo status=$?', "Enter")

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def text(self):
        return self.tmux("capture-pane", "-p")

    def wait_for(self, *texts, without=None):
        def matching():
            shown = self.text()
            is_right = all(text in shown for text in texts) and not (without and without in shown)
            return is_right and shown
        try:
            return harness.eventually(matching)
        except AssertionError as error:
            raise AssertionError(self.text()) from error

    def says(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()


@contextlib.contextmanager
def terminal(columns=100, rows=30):
    """In a bare chroot there is no /dev/pts, so there the server mounts a private one."""
    prefix = [] if Path("/dev/pts/ptmx").exists() else [
        *harness.namespaces("--mount"), "sh", "-c",
        'mount -t devpts none /dev/pts && exec "$@"', "-"]
    command = [*prefix, "tmux", "-u", "-S", "socket", "-f", "/dev/null", "-D"]
    env = support.environment(LANG="C.UTF-8", LC_ALL="C.UTF-8", TMPDIR=Path.cwd(), PS1="$ ")
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL) as server:
        try:
            harness.eventually(Path("socket").exists)
            shell = Terminal("socket")
            shell.tmux("new-session", "-d", "-x", columns, "-y", rows, "bash --norc")
            yield shell
        finally:
            server.terminate()
