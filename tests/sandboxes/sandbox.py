"""What the tests of sandboxes share."""
import re

from lib import harness, support

# Only what malloc and stdio need, and then what a typical sandbox allows besides.
TIGHT = ("only,read,write,brk,mmap,munmap,mremap,madvise,mprotect,newfstatat,fstat,ioctl,"
         "getrandom,exit_group")
GENEROUS = TIGHT + (",futex,rt_sigprocmask,rt_sigaction,rt_sigreturn,getpid,gettid,tgkill,prctl,"
                    "writev,close,clock_gettime")


def program(name):
    return harness.program(f"sandboxes/{name}.c", "-lseccomp")


def documented():
    """Maps the first words of each row in the manual's table of system calls to those calls."""
    text = (support.SOURCE / "docs/sandboxes.md").read_text()
    table = text.split("## The system calls that tracing needs")[1].split("\n## ")[0]
    return {need: set(re.findall(r"`([a-z_0-9]+)`", calls))
            for need, calls in re.findall(r"^\| (\w[^|]*?) \| (`[^|]*) \|", table, re.M)}


def warnings(recording):
    return " ".join(recording.records["#warning"])
