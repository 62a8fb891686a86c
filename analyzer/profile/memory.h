/*
 * A process's memory at one residency reading. A recording has many readings, and a profile keeps
 * one in full: that at the peak of the resident set, or that nearest to the time asked for.
 */
#pragma once

#include "analyzer/base/alloc.h"
#include "common/format/memory_words.h"

struct ht_footprint {
	int64_t reserved;
	int64_t accessible;
	int64_t resident;
};

/* Mappings of one kind with the same stack or name, and their figures at the kept reading. */
struct ht_memory_area {
	struct ht_footprint footprint;
	uint32_t trace;
	uint32_t name; /* A string, or 0. */
	enum ht_mapping_kind kind;
	struct ht_footprint latest; /* This and the next are used only during the replay. */
	uint64_t choice;
};

struct ht_reading {
	int64_t ms;
	struct ht_footprint kernel;
	struct ht_footprint of_kind[HT_MAPPING_KIND_COUNT];
	int64_t live_bytes; /* In heap blocks. */
};

struct ht_memory {
	bool has_mappings;
	bool misses_libc;    /* The C library's own mapping calls were not intercepted. */
	bool is_overwritten; /* Another library patched the functions that make them. */
	bool has_older_heap; /* Blocks from before an attach or fork are counted as free. */
	bool has_reading;
	bool is_at_time; /* The reading was chosen by --at or --to, and not as the peak. */
	uint32_t denial; /* A string: why the program's /proc files could not be opened. */
	struct ht_reading reading;
	struct ht_reading emptiest; /* The lasting reading with the most free heap. */
	HT_ARRAY(struct ht_memory_area) areas;
};

static inline void ht_footprint_add(struct ht_footprint *sum, struct ht_footprint part, int sign)
{
	sum->reserved += sign * part.reserved;
	sum->accessible += sign * part.accessible;
	sum->resident += sign * part.resident;
}

/*
 * The allocator's heap, split into live blocks and the rest. Which pages hold live blocks is
 * unknown, so `live` gets as many of the resident bytes as it can hold, and `free` is a lower
 * bound.
 */
struct ht_heap_split {
	struct ht_footprint all;
	struct ht_footprint live;
	struct ht_footprint free;
};
struct ht_heap_split ht_split_heap(const struct ht_reading *reading);
