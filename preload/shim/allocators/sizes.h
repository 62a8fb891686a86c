/* The size to record for a call that does not simply state one. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* SIZE_MAX if it overflows, and the call must then fail. */
static inline size_t ht_array_size(size_t count, size_t size)
{
	size_t total;
	return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

static inline size_t ht_text_size(uintptr_t block)
{
	return strlen((const char *)block) + 1;
}

/*
 * jemalloc's xallocx resizes a block in place, and returns only the usable size that it then has.
 * This gives 0 if it changed nothing.
 */
static inline size_t ht_xallocx_size(size_t size, size_t extra, size_t old_usable, size_t usable)
{
	enum {
		QUANTUM = 16
	};
	if (usable < size)
		return 0;
	size_t granted = usable - size < extra ? usable : size + extra;
	/* Size classes are at most 25% apart, so more slack means that a shrink was refused. */
	return usable == old_usable && usable - granted > granted / 4 + QUANTUM ? 0 : granted;
}
