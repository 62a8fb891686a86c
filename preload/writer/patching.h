/*
 * Decides whether the shim may patch code. The shim cannot find that out itself, because a seccomp
 * filter might kill the program for the very system calls that it would need.
 */
#pragma once

#include "preload/writer/base/process.h"

/*
 * Whether the program's only thread may change these bytes of code. It may if no seccomp filter
 * would forbid the mprotect calls, and the pages are read and execute only, which is what it will
 * restore.
 */
bool ht_may_patch(const struct ht_control *control, const struct ht_traced_process *process,
		  uint64_t address, uint64_t size);
