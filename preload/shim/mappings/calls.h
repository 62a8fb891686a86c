/*
 * The calls that change the address space. Each function makes one through `next`, and records it.
 */
#pragma once

#include <sys/mman.h>

#include "preload/shim/base/arch.h"
#include "preload/shim/base/system.h"

#define HT_PAGE_FUNCTIONS(X) X(mmap) X(munmap) X(mremap) X(mprotect) X(madvise) X(brk)

struct ht_page_origin {
	ht_caller caller;
	bool is_libc; /* The call comes from glibc's own code. */
};

void *ht_traced_mmap(__typeof__(mmap) *next, struct ht_page_origin origin, void *address,
		     size_t size, int protection, int flags, int fd, off_t offset);
int ht_traced_munmap(__typeof__(munmap) *next, struct ht_page_origin origin, void *address,
		     size_t size);
void *ht_traced_mremap(__typeof__(mremap) *next, struct ht_page_origin origin, void *old,
		       size_t old_size, size_t size, int flags, void *wanted);
int ht_traced_mprotect(__typeof__(mprotect) *next, struct ht_page_origin origin, void *address,
		       size_t size, int protection);
int ht_traced_madvise(__typeof__(madvise) *next, struct ht_page_origin origin, void *address,
		      size_t size, int advice);
int ht_traced_brk(int (*next)(void *), struct ht_page_origin origin, void *end);

/*
 * An exported hook has forwarded this thread's call to another library, and will record it. If the
 * call then reaches glibc's redirected function, it must not be recorded there again.
 */
extern HT_THREAD_LOCAL bool ht_is_forwarding_pages HT_HIDDEN;
