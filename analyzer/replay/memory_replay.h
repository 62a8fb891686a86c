/* The replay's handling of mappings, stacks and residency. */
#pragma once

#include "analyzer/profile/memory.h"
#include "common/base/range_map.h"
#include "common/format/cursor.h"

struct ht_replay;

/* A stack that gets frames of our own, once the recording has defined all of its. */
struct ht_labelled_stack {
	uint32_t stack;
	uint32_t labels[2]; /* Strings, outermost first; the second may be 0. */
};

struct ht_memory_replay {
	struct ht_range_map ranges; /* With --pages-as-heap, tagged with their stacks. */
	HT_ARRAY(struct ht_labelled_stack) labelled;
	struct ht_index_map labelled_stacks; /* An index plus 1. */

	struct ht_reading coming;
	struct ht_reading previous;
	uint64_t choice; /* How many samples have been chosen so far. */
	int64_t most_resident;
	int64_t most_live_at_peak;
	bool is_choice_final;
};

typedef struct ht_error *ht_record_handler(struct ht_replay *replay, struct ht_cursor *fields);

/* In mappings.c. */
ht_record_handler ht_on_map, ht_on_unmap, ht_on_pages;
void ht_mappings_finish(struct ht_replay *replay);
void ht_mappings_deinit(struct ht_memory_replay *memory);
/* A kind from a later version counts as anonymous. */
enum ht_mapping_kind ht_read_mapping_kind(struct ht_cursor *fields);

/* In residency.c. */
ht_record_handler ht_on_area, ht_on_usage, ht_on_memory, ht_on_unsampled;
void ht_residency_finish(struct ht_replay *replay);
