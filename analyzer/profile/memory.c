#include "analyzer/profile/memory.h"

#include <sys/param.h>

struct ht_heap_split ht_split_heap(const struct ht_reading *reading)
{
	struct ht_heap_split heap = { 0 };
	for (enum ht_mapping_kind kind = HT_MAPPING_HEAP; kind <= HT_MAPPING_BLOCK; kind++)
		ht_footprint_add(&heap.all, reading->of_kind[kind], 1);
	/* A block with a mapping of its own may be untouched, and must not hide free pages. */
	const struct ht_footprint *large = &reading->of_kind[HT_MAPPING_BLOCK];
	int64_t live = MIN(reading->live_bytes, heap.all.accessible);
	int64_t small = MIN(MAX(live - large->accessible, 0), heap.all.resident - large->resident);
	heap.live = (struct ht_footprint){ live, live, MIN(large->resident + small, live) };
	heap.free = heap.all;
	ht_footprint_add(&heap.free, heap.live, -1);
	return heap;
}
