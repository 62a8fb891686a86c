#include "preload/shim/mappings/hooks.h"

#include <stdarg.h>

#include "preload/shim/base/real.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/base/state.h"
#include "preload/shim/mappings/calls.h"
#include "preload/shim/mappings/own_queue.h"
#include "preload/shim/transport/channel.h"

#ifdef __x86_64__
#include "preload/shim/mappings/redirect_x86_64.h"
#endif

static bool is_redirected;
static bool has_other_interposer;

void ht_pages_start(bool may_patch)
{
	if (!ht_settings.pages)
		return;
#ifdef __x86_64__
	/* malloc maps under an arena's lock, and plain libunwind would then take the loader's. */
	if (may_patch && !is_redirected && ht_settings.unwind == HT_UNWIND_FAST)
		is_redirected = ht_redirect_libc(&has_other_interposer);
#else
	(void)may_patch;
#endif
	ht_own_queue_start();
	ht_control->pages.coverage = is_redirected ? HT_PAGES_ALL : HT_PAGES_INTERPOSED;
	/* The writer's first reading lists the mappings that exist already. */
	ht_ask_writer(&ht_control->pages.reading);
}

/* Another library's mmap may end in glibc's or, like tcmalloc's, in a bare system call. */
static bool begin_forwarding(void)
{
	if (!ht_real.mmap)
		ht_ensure_initialized();
	bool was_forwarding = ht_is_forwarding_pages;
	ht_is_forwarding_pages = has_other_interposer;
	return was_forwarding;
}

/* Restoring the flag also prevents a tail call, which would give up the caller's frame. */
#define FORWARD(name, ...)                                                                         \
	({                                                                                         \
		bool was_forwarding = begin_forwarding();                                          \
		__auto_type result = ht_traced_##name(                                             \
			ht_real.name, (struct ht_page_origin){ HT_CALLER(), false }, __VA_ARGS__); \
		ht_is_forwarding_pages = was_forwarding;                                           \
		result;                                                                            \
	})

HT_EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return FORWARD(mmap, address, size, protection, flags, fd, offset);
}

#ifdef __LP64__
HT_EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));
#endif

HT_EXPORT int munmap(void *address, size_t size)
{
	return FORWARD(munmap, address, size);
}

HT_EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
	va_end(rest);
	return FORWARD(mremap, old, old_size, size, flags, wanted);
}

HT_EXPORT int mprotect(void *address, size_t size, int protection)
{
	return FORWARD(mprotect, address, size, protection);
}

HT_EXPORT int madvise(void *address, size_t size, int advice)
{
	return FORWARD(madvise, address, size, advice);
}

HT_EXPORT int brk(void *end)
{
	return FORWARD(brk, end);
}
