#include "preload/writer/scan/allocator_memory.h"

enum {
	/* An allocator may map its bookkeeping by another call in the same function. */
	SAME_FUNCTION_BYTES = 1024
};

struct ht_address_span ht_span_of_name(const struct ht_maps *maps, const char *name)
{
	struct ht_address_span span = { 0 };
	for (size_t i = 0; i < maps->entries.count; i++) {
		const struct ht_maps_entry *entry = &maps->entries.items[i];
		if (strcmp(ht_maps_name(maps, entry), name) == 0)
			span = (struct ht_address_span){ span.end ? span.start : entry->start,
							 entry->end };
	}
	return span;
}

static bool is_allocators_call(const struct ht_allocator_memory *memory, uint64_t caller)
{
	for (size_t i = 0; caller && i < memory->caller_count; i++)
		if (caller - memory->callers[i] + SAME_FUNCTION_BYTES <=
		    (uint64_t)2 * SAME_FUNCTION_BYTES)
			return true;
	return false;
}

/* Any other code, such as a malloc of the program's own, may map memory of several kinds. */
static bool is_in_known_allocator(const struct ht_scan_hints *hints, uint64_t caller)
{
	for (size_t i = 0; i < hints->known_allocator_count; i++)
		if (ht_span_holds(hints->known_allocators[i], caller))
			return true;
	return false;
}

static void note_block_in_break(struct ht_allocator_memory *memory, uint64_t address)
{
	bool is_in_piece = false;
	for (size_t i = 0; i < memory->hints->break_count; i++)
		if (ht_span_holds(memory->hints->breaks[i].span, address))
			is_in_piece = memory->has_block_in_piece[i] = true;
	memory->has_block_in_break |= !is_in_piece;
}

/* The addresses of pools' blocks have their top bit set, so they are in no mapping. */
static void note_block(void *context, uint64_t address, uint32_t info)
{
	(void)info;
	struct ht_allocator_memory *memory = context;
	if (ht_span_holds(memory->program_break, address)) {
		note_block_in_break(memory, address);
		return;
	}
	struct ht_range *last = &memory->last_range;
	const struct ht_range *range = address - last->start < last->end - last->start
					       ? NULL
					       : ht_mappings_at(memory->mappings, address);
	if (!range)
		return;
	*last = *range;
	const struct ht_mapped_area *area = &memory->mappings->areas.all.items[range->tag];
	memory->has_block_in_arena |= area->kind == HT_MAPPING_ARENA;
	bool is_known = area->kind == HT_MAPPING_BLOCK ||
			(area->kind == HT_MAPPING_ANONYMOUS &&
			 is_in_known_allocator(memory->hints, area->caller));
	if (is_known && area->caller && !is_allocators_call(memory, area->caller) &&
	    memory->caller_count < HT_MAX_ALLOCATOR_CALLERS)
		memory->callers[memory->caller_count++] = area->caller;
}

struct ht_allocator_memory ht_find_allocator_memory(const struct ht_live_blocks *live,
						    const struct ht_mappings *mappings,
						    const struct ht_maps *maps,
						    const struct ht_scan_hints *hints)
{
	struct ht_allocator_memory memory = { mappings, hints,
					      .program_break = ht_span_of_name(maps, "[heap]") };
	ht_live_blocks_visit(live, note_block, &memory);
	return memory;
}

/* If another allocator serves malloc, what reaches glibc's all the same is not seen. */
static bool sees_all_of_glibc(const struct ht_allocator_memory *memory, bool has_block)
{
	return !memory->hints->has_unseen_glibc_calls &&
	       (has_block || !memory->hints->known_allocator_count);
}

bool ht_allocator_owns_area(const struct ht_allocator_memory *memory,
			    const struct ht_mapped_area *area)
{
	if (area->kind == HT_MAPPING_ARENA)
		return sees_all_of_glibc(memory, memory->has_block_in_arena);
	return is_allocators_call(memory, area->caller) &&
	       (area->kind != HT_MAPPING_BLOCK || sees_all_of_glibc(memory, true));
}

bool ht_allocator_owns_break(const struct ht_allocator_memory *memory)
{
	return sees_all_of_glibc(memory, memory->has_block_in_break);
}

bool ht_allocator_owns_piece(const struct ht_allocator_memory *memory,
			     const struct ht_break_piece *piece)
{
	const struct ht_scan_hints *hints = memory->hints;
	for (size_t i = 0; i < hints->break_count; i++)
		if (memory->has_block_in_piece[i] && hints->breaks[i].caller == piece->caller)
			return is_in_known_allocator(hints, piece->caller);
	return false;
}
