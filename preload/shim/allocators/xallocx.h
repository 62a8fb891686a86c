/* jemalloc's xallocx resizes a block in place, and tells only the usable size that it then has. */
#pragma once

#include <stddef.h>

/* The size to record after it has returned `usable`, or 0 if it changed nothing. */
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
