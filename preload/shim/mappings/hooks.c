#include "preload/shim/mappings/hooks.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/param.h>

#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/real.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/base/state.h"
#include "preload/shim/base/versions.h"
#include "preload/shim/mappings/calls.h"
#include "preload/shim/mappings/notes.h"
#include "preload/shim/mappings/own_queue.h"
#include "preload/shim/transport/channel.h"

#if HT_HAS_FAST_WALK
#include "preload/shim/mappings/redirect.h"
#endif

static bool is_redirected;

/*
 * Libraries such as UCX and Open MPI ask dlsym for mmap and its relatives, and overwrite what they
 * get. That must be glibc's function and not our hook, or they would miss glibc's internal calls.
 */
HT_EXPORT __typeof__(mmap) ht_hook_mmap;
HT_EXPORT __typeof__(munmap) ht_hook_munmap;
HT_EXPORT __typeof__(mremap) ht_hook_mremap;
HT_EXPORT __typeof__(mprotect) ht_hook_mprotect;
HT_EXPORT __typeof__(madvise) ht_hook_madvise;
HT_EXPORT __typeof__(brk) ht_hook_brk;
HT_EXPORT __typeof__(sbrk) ht_hook_sbrk;
HT_EXPORT_FOR_CALLS(ht_hook_mmap, mmap64);
#ifdef __LP64__
HT_EXPORT_FOR_CALLS(ht_hook_mmap, mmap);
#endif
HT_EXPORT_FOR_CALLS(ht_hook_munmap, munmap);
HT_EXPORT_FOR_CALLS(ht_hook_mremap, mremap);
HT_EXPORT_FOR_CALLS(ht_hook_mprotect, mprotect);
HT_EXPORT_FOR_CALLS(ht_hook_madvise, madvise);
HT_EXPORT_FOR_CALLS(ht_hook_brk, brk);
HT_EXPORT_FOR_CALLS(ht_hook_sbrk, sbrk);

extern void *__curbrk;

void ht_pages_start(bool may_patch)
{
	if (!ht_settings.pages)
		return;
#if HT_HAS_FAST_WALK
		/* malloc maps under an arena's lock, and plain libunwind would then take the
		 * loader's. */
#define HOOK(name) ht_hook_##name,
	if (may_patch && !is_redirected && ht_settings.unwind == HT_UNWIND_FAST)
		is_redirected = ht_redirect_libc((void *[]){ HT_PAGE_FUNCTIONS(HOOK) });
#else
	(void)may_patch;
#endif
	ht_own_queue_start();
	ht_control->pages.coverage = is_redirected ? HT_PAGES_ALL : HT_PAGES_INTERPOSED;
	/* The writer's first reading lists the mappings that exist already. */
	ht_ask_writer(&ht_control->pages.reading);
}

/* Given the next definition, returns what to call. */
static void *begin_forwarding(void *real)
{
#if HT_HAS_FAST_WALK
	void *bare = is_redirected ? ht_redirect_shortcut(real) : NULL;
	if (bare)
		return bare;
#endif
	/* Another library's mmap may end in glibc's or, like tcmalloc's, in a system call. */
	ht_is_forwarding_pages = true;
	return real;
}

/* Restoring the flag also prevents a tail call, which would give up the caller's frame. */
#define FORWARD(name, ...)                                                                 \
	({                                                                                 \
		if (!ht_real.name)                                                         \
			ht_ensure_initialized();                                           \
		bool was_forwarding = ht_is_forwarding_pages;                              \
		void *next = begin_forwarding(ht_real.name);                               \
		__auto_type result = ht_traced_##name(                                     \
			next, (struct ht_page_origin){ HT_CALLER(), false }, __VA_ARGS__); \
		ht_is_forwarding_pages = was_forwarding;                                   \
		result;                                                                    \
	})

void *ht_hook_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return FORWARD(mmap, address, size, protection, flags, fd, offset);
}

/* A program may unmap whatever /proc/self/maps lists. Ours fail, as sealed mappings do. */
int ht_hook_munmap(void *address, size_t size)
{
	uintptr_t end = UINTPTR_MAX;
	if (size && ht_own_memory_holds((uintptr_t)address, &end)) {
		errno = EPERM;
		return -1;
	}
	return FORWARD(munmap, address, size);
}

void *ht_hook_mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
	va_end(rest);
	return FORWARD(mremap, old, old_size, size, flags, wanted);
}

int ht_hook_mprotect(void *address, size_t size, int protection)
{
	return FORWARD(mprotect, address, size, protection);
}

int ht_hook_madvise(void *address, size_t size, int advice)
{
	return FORWARD(madvise, address, size, advice);
}

/* glibc's malloc shares the break, but does not come this way. What we see may hold roots. */
static void note_own_break(uintptr_t start, uintptr_t end, const void *caller)
{
	if (start >= end || !ht_pages_are_recorded())
		return;
	struct ht_scan_hints *hints = &ht_control->scan.hints;
	uint32_t count = MIN(hints->break_count, HT_MAX_BREAK_PIECES);
	struct ht_break_piece *last = &hints->breaks[count ? count - 1 : 0];
	if (last->caller == (uintptr_t)caller && last->span.end == start) {
		last->span.end = end;
	} else if (count == HT_MAX_BREAK_PIECES) {
		*last = (struct ht_break_piece){
			{ MIN(start, last->span.start), MAX(end, last->span.end) }, 0
		};
	} else {
		hints->breaks[count] = (struct ht_break_piece){ { start, end }, (uintptr_t)caller };
		hints->break_count = count + 1;
	}
}

int ht_hook_brk(void *end)
{
	note_own_break((uintptr_t)__curbrk, (uintptr_t)end, __builtin_return_address(0));
	return FORWARD(brk, end);
}

void *ht_hook_sbrk(intptr_t increment)
{
	if (!ht_real.sbrk)
		ht_ensure_initialized();
	void *start = ht_real.sbrk(increment); /* NOLINT(*.CallAndMessage): set by now. */
	if (start != (void *)-1)
		note_own_break((uintptr_t)start, (uintptr_t)start + (uintptr_t)increment,
			       __builtin_return_address(0));
	return start;
}
