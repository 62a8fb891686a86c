/* The one sample of residency that a profile keeps: that at the peak RSS, or at the time asked. */
#pragma once

#include "analyzer/base/alloc.h"
#include "common/format/memory_words.h"

struct ht_footprint {
	int64_t reserved;
	int64_t accessible;
	int64_t resident;
};

/* An `#area` record. */
struct ht_memory_area {
	struct ht_footprint footprint;
	uint32_t trace;
	uint32_t name; /* A string, or 0. */
	enum ht_mapping_kind kind;
	struct ht_footprint latest; /* This and the next are the replay's own. */
	uint64_t choice;
};

struct ht_memory_sample {
	int64_t ms;
	struct ht_footprint kernel;
	struct ht_footprint of_kind[HT_MAPPING_KIND_COUNT];
	int64_t live_bytes; /* In heap blocks. */
};

struct ht_memory {
	bool has_mappings;
	bool misses_libc;    /* Its internal calls were not seen. */
	bool has_older_heap; /* With blocks from before an attach or a fork, which look free. */
	bool has_sample;
	bool is_at_time;
	uint32_t denial; /* A string: why the program's /proc files could not be opened. */
	struct ht_memory_sample sample;
	struct ht_memory_sample emptiest; /* Of those that lasted, that with the most free heap. */
	HT_ARRAY(struct ht_memory_area) areas;
};

static inline void ht_footprint_add(struct ht_footprint *sum, struct ht_footprint part, int sign)
{
	sum->reserved += sign * part.reserved;
	sum->accessible += sign * part.accessible;
	sum->resident += sign * part.resident;
}

/* The allocator's heap. Which pages hold live blocks is unknown, so `live` has as many as it can.
 */
struct ht_heap_split {
	struct ht_footprint all;
	struct ht_footprint live;
	struct ht_footprint free;
};
struct ht_heap_split ht_split_heap(const struct ht_memory_sample *sample);
