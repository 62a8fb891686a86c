/* The running figures that the launcher prints, defined as heaptrack_print defines them. */
#pragma once

#include <stdint.h>

struct ht_heap_totals {
	uint64_t allocations;
	uint64_t temporary;
	uint64_t live_bytes;
	uint64_t peak_bytes;
};
