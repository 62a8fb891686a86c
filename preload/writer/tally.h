/*
 * Accounts the usual events: those of blocks of a plain size, whose infos have numbers. One thread
 * must do this for all, so it sets the writer's top speed, and keeps its state in registers. The
 * results are those of dispatch.c, which takes every event that this does not.
 */
#pragma once

#include "preload/writer/dispatch.h"
#include "preload/writer/matching.h"

/* How far a batch has been accounted. */
struct ht_batch_cursor {
	const struct ht_ordered_event *event;
	const struct ht_ordered_event *end;
	/* Only in a matched batch. */
	size_t matcher_mask;
	const struct ht_live_block *blocks[HT_MAX_SHARDS]; /* The next in each matcher's list. */
};

/*
 * Both move the cursor on as far as they can, and are not for sampled recordings. The first updates
 * the live blocks and writes text. The second needs complete matches, and defers the text.
 */
void ht_tally_unmatched(struct ht_dispatcher *dispatcher, struct ht_batch_cursor *cursor);
void ht_tally_matched(struct ht_dispatcher *dispatcher, struct ht_batch_cursor *cursor);

static inline const struct ht_live_block **ht_matched_block(struct ht_batch_cursor *cursor,
							    const struct ht_ordered_event *event)
{
	return &cursor->blocks[event->shard_key & cursor->matcher_mask];
}
