/* A seccomp filter may kill a process for a system call, so a doubtful one is tried in a child. */
#pragma once

#include <stdbool.h>

/* Whether attempt() returns true in a child process. With no filter, it is true without a trial. */
bool ht_seccomp_allows(bool (*attempt)(void));
