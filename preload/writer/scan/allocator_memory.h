/*
 * Finds the memory that belongs to traced allocators. Apart from live blocks it holds only freed
 * blocks and bookkeeping, whose pointers must not count. Whatever is in doubt is left out, and so
 * stays a root: that can hide a leak, but never invent one.
 */
#pragma once

#include "preload/writer/memory/memory.h"

enum {
	HT_MAX_ALLOCATOR_CALLERS = 64
};

struct ht_allocator_memory {
	const struct ht_mappings *mappings;
	const struct ht_scan_hints *hints;
	struct ht_address_span program_break;

	/* Where live blocks have been found. */
	bool has_block_in_break;
	bool has_block_in_arena;
	bool has_block_in_piece[HT_MAX_BREAK_PIECES];
	uint64_t callers[HT_MAX_ALLOCATOR_CALLERS]; /* Of mmap. */
	size_t caller_count;

	struct ht_range last_range;
};

/* Borrows all of them. */
struct ht_allocator_memory ht_find_allocator_memory(const struct ht_live_blocks *live,
						    const struct ht_mappings *mappings,
						    const struct ht_maps *maps,
						    const struct ht_scan_hints *hints);

bool ht_allocator_owns_area(const struct ht_allocator_memory *memory,
			    const struct ht_mapped_area *area);
/* Apart from the pieces that others have taken with sbrk. */
bool ht_allocator_owns_break(const struct ht_allocator_memory *memory);
bool ht_allocator_owns_piece(const struct ht_allocator_memory *memory,
			     const struct ht_break_piece *piece);

static inline bool ht_span_holds(struct ht_address_span span, uint64_t address)
{
	return address - span.start < span.end - span.start;
}

/* The kernel's mappings of that name, such as "[heap]", from the first to the last. */
struct ht_address_span ht_span_of_name(const struct ht_maps *maps, const char *name);
