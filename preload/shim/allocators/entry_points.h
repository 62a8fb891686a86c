/* Wrappers for a shared allocator's own functions. The shim exports none of them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "preload/shim/base/system.h"

/* Each takes at most six integers or pointers, which every 64-bit ABI passes in registers. */
typedef uintptr_t ht_entry_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
				    uintptr_t);

struct ht_entry_point {
	const char *name;
	ht_entry_function *wrapper;
	ht_entry_function **original; /* Must be set before the wrapper is called. */
};

enum {
	HT_MAX_ENTRY_POINTS = 256
};

extern const struct ht_entry_point ht_entry_points[] HT_HIDDEN;
extern const size_t ht_entry_point_count HT_HIDDEN;

/* What some wrappers must ask of the allocator: sallocx, and mi_heap_visit_blocks. */
extern ht_entry_function *ht_usable_size HT_HIDDEN;
extern ht_entry_function *ht_visit_heap HT_HIDDEN;
