/*
 * glibc maps arenas, large blocks and thread stacks through internal calls that interposition never
 * sees. Those calls end in glibc's mmap, munmap, mremap, mprotect, madvise and brk. Each does
 * little but a system call, so its start is overwritten with a jump to a replacement of ours.
 *
 * Other libraries, such as UCX and Open MPI, overwrite the same functions, and they have priority.
 * We watch for that, send all calls their way, and have the recording say that some may be missing.
 */
#pragma once

#include <stdbool.h>

/*
 * Redirects all six or none. Call within the shim's scope. `hooks` are the exported hooks, in the
 * order of HT_PAGE_FUNCTIONS.
 */
bool ht_redirect_libc(void *const hooks[]);

/*
 * If `function` is one of the six, and still leads straight to our replacement, returns a function
 * that makes the bare system call. Otherwise returns NULL.
 */
void *ht_redirect_shortcut(const void *function);
