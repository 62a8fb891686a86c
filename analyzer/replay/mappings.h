/*
 * Follows the program's address space through its mapping records. With --pages-as-heap it also
 * charges each mapping to a stack in the ledger, as if it were a heap block.
 */
#pragma once

#include "analyzer/replay/ledger.h"
#include "common/base/range_map.h"
#include "common/format/records.h"

/*
 * A stack that is to end in labels such as "malloc arena". Their traces are added only at the end,
 * because until then the table's indices must match the file's.
 */
struct ht_labelled_stack {
	uint32_t stack;
	uint32_t labels[2]; /* Strings, outermost first; the second may be 0. */
};

/* Set ledger and zero the rest. */
struct ht_mapping_replay {
	struct ht_ledger *ledger;
	struct ht_range_map ranges; /* With --pages-as-heap, tagged with their stacks. */
	HT_ARRAY(struct ht_labelled_stack) labelled;
	struct ht_index_map labelled_stacks; /* By label and trace: a stack's index plus 1. */
};

struct ht_error *ht_mappings_map(struct ht_mapping_replay *mappings,
				 const struct ht_map_record *map);
void ht_mappings_unmap(struct ht_mapping_replay *mappings,
		       const struct ht_page_range_record *unmap);
/* Adds the labels to their stacks. Call it before ht_ledger_finish. */
void ht_mappings_finish(struct ht_mapping_replay *mappings);
void ht_mappings_deinit(struct ht_mapping_replay *mappings);
