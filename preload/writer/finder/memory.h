/* The finder's allocations. If one fails, the finder ends, and the writer tells the shim. */
#pragma once

#include <stdbool.h>

#include "common/base/compiler.h"

static inline void ht_finder_needs(bool has_succeeded)
{
	if (!has_succeeded)
		_exit(EXIT_FAILURE);
}

static inline void *ht_finder_zeros(size_t count, size_t size)
{
	void *items = calloc(count + 1, size);
	ht_finder_needs(items);
	return items;
}
