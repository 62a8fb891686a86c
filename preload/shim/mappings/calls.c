#include "preload/shim/mappings/calls.h"

#include <unistd.h>

#include "preload/shim/mappings/notes.h"

#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

extern void *__curbrk;

HT_THREAD_LOCAL bool ht_is_forwarding_pages;

/* On arm64 the kernel ignores a tag in an address's top byte. Elsewhere such a call fails. */
static uint64_t untagged(const void *address)
{
	return (uint64_t)(uintptr_t)address << 8 >> 8;
}

static struct ht_page_call describe(enum ht_page_action action, const void *start, size_t size)
{
	return (struct ht_page_call){
		.note = { .action = action, .start = untagged(start), .size = size }
	};
}

void *ht_traced_mmap(__typeof__(mmap) *next, struct ht_page_origin origin, void *address,
		     size_t size, int protection, int flags, int fd, off_t offset)
{
	struct ht_page_call call = describe(HT_PAGES_MAP, address, size);
	call.note.protection = (uint8_t)protection;
	call.note.flags = (uint32_t)flags;
	call.note.is_from_libc = origin.is_libc;
	ht_page_call_begin(&call);
	void *mapped = next(address, size, protection, flags, fd, offset);
	call.note.start = (uintptr_t)mapped;
	ht_page_call_end(&call, mapped != MAP_FAILED, origin.caller);
	return mapped;
}

int ht_traced_munmap(__typeof__(munmap) *next, struct ht_page_origin origin, void *address,
		     size_t size)
{
	struct ht_page_call call = describe(HT_PAGES_UNMAP, address, size);
	ht_page_call_begin(&call);
	int result = next(address, size);
	ht_page_call_end(&call, result == 0, origin.caller);
	return result;
}

void *ht_traced_mremap(__typeof__(mremap) *next, struct ht_page_origin origin, void *old,
		       size_t old_size, size_t size, int flags, void *wanted)
{
	struct ht_page_call call = describe(HT_PAGES_REMAP, wanted, size);
	call.note.old_start = untagged(old);
	call.note.old_size = flags & MREMAP_DONTUNMAP ? 0 : old_size;
	ht_page_call_begin(&call);
	void *mapped = next(old, old_size, size, flags, wanted);
	call.note.start = (uintptr_t)mapped;
	ht_page_call_end(&call, mapped != MAP_FAILED, origin.caller);
	return mapped;
}

int ht_traced_mprotect(__typeof__(mprotect) *next, struct ht_page_origin origin, void *address,
		       size_t size, int protection)
{
	struct ht_page_call call = describe(HT_PAGES_PROTECT, address, size);
	call.note.protection = (uint8_t)protection;
	ht_page_call_begin(&call);
	int result = next(address, size, protection);
	ht_page_call_end(&call, result == 0 && size, origin.caller);
	return result;
}

int ht_traced_madvise(__typeof__(madvise) *next, struct ht_page_origin origin, void *address,
		      size_t size, int advice)
{
	if (advice != MADV_DONTNEED && advice != MADV_FREE && advice != MADV_REMOVE &&
	    advice != MADV_DONTNEED_LOCKED)
		return next(address, size, advice);
	struct ht_page_call call = describe(HT_PAGES_DISCARD, address, size);
	ht_page_call_begin(&call);
	int result = next(address, size, advice);
	ht_page_call_end(&call, result == 0 && size, origin.caller);
	return result;
}

int ht_traced_brk(int (*next)(void *), struct ht_page_origin origin, void *end)
{
	if (!end)
		return next(end);
	uintptr_t old = __curbrk ? (uintptr_t)__curbrk : (uintptr_t)ht_program_syscall(SYS_brk, 0);
	/* The heap ends with the page that holds its last byte. */
	uintptr_t mask = (uintptr_t)getpagesize() - 1;
	uintptr_t before = (old + mask) & ~mask, after = ((uintptr_t)end + mask) & ~mask;
	if (before == after)
		return next(end);
	struct ht_page_call call =
		after > before ? describe(HT_PAGES_BREAK, (void *)before, after - before)
			       : describe(HT_PAGES_UNMAP, (void *)after, before - after);
	ht_page_call_begin(&call);
	int result = next(end);
	ht_page_call_end(&call, __curbrk == end, origin.caller);
	return result;
}
