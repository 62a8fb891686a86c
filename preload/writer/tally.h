/*
 * Accounting for the usual events of a matched window: an allocation or a release of an ordinary
 * block. One thread must do this for all, so it sets the writer's top speed. It therefore keeps the
 * totals in registers, and defers the text.
 * The results are those of ht_heap_allocate() and ht_heap_release().
 */
#pragma once

#include "preload/writer/dispatch.h"
#include "preload/writer/matching.h"

/* How far a window has been accounted. */
struct ht_matched_cursor {
	const struct ht_ordered_event *event;
	size_t matcher_mask;
	const struct ht_live_block *blocks[HT_MAX_SHARDS]; /* The next in each matcher's list. */
};

/* Moves the cursor on, up to `end` or to an event that it cannot handle. Not for sampled
 * recordings. */
void ht_tally(struct ht_dispatcher *dispatcher, struct ht_matched_cursor *cursor,
	      const struct ht_ordered_event *end);
