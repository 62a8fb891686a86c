/*
 * glibc maps arenas, large blocks and thread stacks through internal calls that interposition never
 * sees. Those calls end in glibc's mmap, munmap, mremap, mprotect, madvise and brk. Each does
 * little but a system call, so its start is overwritten with a jump to a replacement of ours.
 */
#pragma once

#include <stdbool.h>

/*
 * Redirects all six or none. Call within the shim's scope. Sets *has_other_interposer if a library
 * stands between our exported hooks and glibc.
 */
bool ht_redirect_libc(bool *has_other_interposer);
