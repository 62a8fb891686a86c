/*
 * The program's address space, as the recording has it. The functions that change it also write the
 * record of that change, so a reader that replays the file has the same ranges.
 */
#pragma once

#include "common/base/range_map.h"
#include "preload/protocol/protocol.h"
#include "preload/writer/memory/areas.h"

/*
 * A range's tag is its area, and its owner is a thread. Its birth is ht_pages_control.calls_begun
 * when its call had ended.
 */
struct ht_mappings {
	struct ht_range_map ranges;
	struct ht_area_table areas;
	struct ht_output *output;
	uint64_t page_size;
	uint64_t changes; /* How many there have been. */
	bool is_followed; /* False until the kernel's list is first read; for good, if pages are
			     off. */
};

/* The stack and the thread that made a call. */
struct ht_call_origin {
	uint32_t trace;
	uint32_t thread;
};

#define HT_UNKNOWN_ORIGIN ((struct ht_call_origin){ 0 })

/* `remapped` is the thread's own. It holds the old range from an mremap's intent to its result. */
void ht_mappings_apply(struct ht_mappings *mappings, const struct ht_page_note *note,
		       struct ht_call_origin origin, struct ht_range *remapped);

/* These widen the range to whole pages. Adding replaces what is there. */
void ht_mappings_add(struct ht_mappings *mappings, struct ht_range range, uint32_t thread);
void ht_mappings_remove(struct ht_mappings *mappings, uint64_t start, uint64_t end, uint32_t trace);
void ht_mappings_protect(struct ht_mappings *mappings, uint64_t start, uint64_t end,
			 uint8_t protection, uint32_t trace);

/* Writes the `#map` record of one of the ranges. */
void ht_mappings_print(const struct ht_mappings *mappings, const struct ht_range *range);
/* The range that holds address, or NULL. */
const struct ht_range *ht_mappings_at(const struct ht_mappings *mappings, uint64_t address);
