/* The functions that our hooks replace, and to which they forward the program's calls. */
#pragma once

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <threads.h>
#include <unistd.h>

#include "preload/shim/base/system.h"

#define HT_ALLOCATION_FUNCTIONS(X) \
	X(malloc)                  \
	X(free)                    \
	X(calloc)                  \
	X(realloc)                 \
	X(posix_memalign)          \
	X(aligned_alloc)           \
	X(memalign)                \
	X(valloc)                  \
	X(pvalloc)

/* syscall comes first, for its hook in assembly. */
#define HT_REAL_FUNCTIONS(X)       \
	X(syscall)                 \
	HT_ALLOCATION_FUNCTIONS(X) \
	X(mmap)                    \
	X(munmap)                  \
	X(mremap)                  \
	X(mprotect)                \
	X(madvise)                 \
	X(mlockall)                \
	X(brk)                     \
	X(sbrk)                    \
	X(pthread_create)          \
	X(pthread_setname_np)      \
	X(thrd_create)             \
	X(prctl)                   \
	X(dlclose)                 \
	X(_exit)                   \
	X(fork)                    \
	X(_Fork)                   \
	X(vfork)                   \
	X(daemon)                  \
	X(clone)                   \
	X(posix_spawn)             \
	X(posix_spawnp)            \
	X(system)                  \
	X(popen)                   \
	X(execve)                  \
	X(execvpe)                 \
	X(execveat)                \
	X(fexecve)

struct ht_real {
#define HT_DECLARE_REAL(name) __typeof__(name) *(name);
	HT_REAL_FUNCTIONS(HT_DECLARE_REAL)
#undef HT_DECLARE_REAL
	/* For callers that are bound to the first version; see versions.h. */
	__typeof__(posix_spawn) *old_posix_spawn, *old_posix_spawnp;
};

/* Valid once ht_ensure_initialized() has returned. */
extern struct ht_real ht_real HT_HIDDEN;

/* find returns the definition of a function that the program would get without the shim. */
void ht_real_resolve(void *(*find)(const char *name));

extern bool ht_has_thread_sanitizer HT_HIDDEN;
/* Null unless the program has LeakSanitizer, which ASan includes. */
void __lsan_ignore_object(const void *block) __attribute__((weak));
