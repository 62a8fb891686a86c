/* The program's address space as the recording has it, and the records that keep it so. */
#pragma once

#include "common/base/range_map.h"
#include "preload/protocol/protocol.h"
#include "preload/writer/pages/areas.h"
#include "preload/writer/pages/listing.h"

/* A range's tag is its area, and its birth is on the clock of ht_pages_control.calls_begun. */
struct ht_mappings {
	struct ht_range_map ranges;
	struct ht_areas areas;
	struct ht_output *output;
	uint64_t page_size;
	uint64_t changes;
};

/* Who made a call, if anyone is known to have. */
struct ht_maker {
	uint32_t trace;
	uint32_t thread;
};

/* `remapped` is the thread's own: it carries a range from the intent to remap to the result. */
void ht_mappings_apply(struct ht_mappings *mappings, const struct ht_page_note *note,
		       struct ht_maker maker, struct ht_range *remapped);

/* These take the range outwards to whole pages, and write it. Adding replaces what is there. */
void ht_mappings_add(struct ht_mappings *mappings, struct ht_range range, uint32_t thread);
void ht_mappings_remove(struct ht_mappings *mappings, uint64_t start, uint64_t end, uint32_t trace);
void ht_mappings_protect(struct ht_mappings *mappings, uint64_t start, uint64_t end,
			 uint8_t protection, uint32_t trace);

/* The range that holds address, or NULL. */
const struct ht_range *ht_mappings_at(const struct ht_mappings *mappings, uint64_t address);

/* In reconcile.c: makes the ranges from start up to end agree with the kernel's. */
void ht_mappings_reconcile(struct ht_mappings *mappings, const struct ht_listing *listing,
			   uint64_t start, uint64_t end, struct ht_maker maker);
