/*
 * Divides the program's address space into *regions*, and says of each whose roots it holds. A word
 * that lies in a live block belongs to that block, whatever its region.
 *
 * All memory that the program has written is a root, unless it is known not to be: an allocator's
 * free memory and bookkeeping, the unused part of a stack, and the shim's own memory.
 */
#pragma once

#include "common/base/error.h"
#include "preload/writer/memory/memory.h"
#include "preload/writer/scan/stopping.h"

struct ht_scan_root {
	enum ht_root_kind kind;
	uint32_t thread;
	uint32_t trace;
	const char *name; /* Never NULL. */
	/* It is a runtime library's, and holds only what no root of the program's leads to. */
	bool is_secondary;
	bool may_have_variables; /* It is yet to be divided among them. */
	bool is_c_library;
};

struct ht_scan_roots {
	struct ht_scan_root *items; /* Root 0 stands for none. */
	size_t count;
	size_t capacity;
};

/* Zero-initialize it. */
struct ht_scan_regions {
	struct ht_maps maps;
	struct ht_range_map ranges; /* A range's tag is its root, and its owner an index in maps. */
	struct ht_scan_roots roots;
	size_t first_stack; /* The root of the first thread's stack. The others follow. */
};

struct ht_region_sources {
	struct ht_memory_tracker *memory;
	const struct ht_heap *heap;
	const struct ht_scan_hints *hints;
	const struct ht_stopped_thread *threads;
	size_t thread_count;
};

/* regions->maps must have been read from smaps. Returns false when memory runs out. */
bool ht_scan_regions_divide(struct ht_scan_regions *regions,
			    const struct ht_region_sources *sources);
void ht_scan_regions_deinit(struct ht_scan_regions *regions);
