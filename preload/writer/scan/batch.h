/*
 * Reads a few spans of the program's memory, and finds the pointers in them. An aligned word counts
 * if it points into a block, and an unaligned one if it points to a block's start. Several threads
 * may each do this with a batch of their own.
 */
#pragma once

#include "preload/writer/scan/spans.h"

enum {
	HT_BATCH_SPANS = 64,
	HT_BATCH_BYTES = 256 << 10,
	HT_BATCH_WORDS = HT_BATCH_BYTES / sizeof(uintptr_t)
};

struct ht_root_pointer {
	uint32_t node;
	uint32_t word; /* Its index, counted from the start of its region. */
};

struct ht_scan_batch {
	size_t span_count;
	struct ht_scan_span spans[HT_BATCH_SPANS];

	/* What was found, in the order of addresses. */
	size_t edge_count;
	size_t root_pointer_ends[HT_BATCH_SPANS]; /* By span. */
	struct ht_node_link edges[HT_BATCH_WORDS];
	struct ht_root_pointer root_pointers[HT_BATCH_WORDS];

	/* Those of one span, which is at most half of a batch. An unaligned pointer may end in one
	 * more word. */
	uintptr_t words[HT_BATCH_WORDS / 2 + 1];
	uint32_t targets[HT_BATCH_WORDS / 2]; /* The node that each word points to. */
};

/* Takes the next spans from the cursor. There are none after the last. */
struct ht_error *ht_scan_batch_fill(struct ht_scan_batch *batch,
				    const struct ht_scanned_memory *memory,
				    struct ht_span_cursor *cursor);
/* is_doubtful is that of ht_scan_nodes_find_unaligned(). */
struct ht_error *ht_scan_batch_search(struct ht_scan_batch *batch,
				      const struct ht_scanned_memory *memory,
				      _Atomic bool *is_doubtful);
