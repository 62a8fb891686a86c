/*
 * Applies a window's events to the live blocks on several threads, ahead of accounting. Each
 * *matcher* takes the events of some shards, in order. It adds the new blocks, and lists the block
 * that each release finds. Accounting then reads the lists and needs no table.
 *
 * That works while an event concerns only the block at its own address. A window that is known to
 * have others, an *irregular* one, is not matched at all: there an event may be late, a ring may
 * change its thread, the clock may tick, a resize may fail or a size be refused. A matcher that
 * finds an address allocated twice stops there. The main thread applies whatever is left, while no
 * matcher runs.
 */
#pragma once

#include "preload/writer/heap/heap.h"
#include "preload/writer/ingest/window.h"

struct ht_match_list {
	_Alignas(
		HT_CACHE_LINE) struct ht_live_block *blocks; /* With info 0 where none was found. */
	size_t end; /* The matcher's events from this position in the window on are left for the
		       main thread. */
};

/* Zero-initialize it. */
struct ht_matches {
	size_t matcher_count; /* A power of two, and at most the number of shards. */
	struct ht_match_list lists[HT_MAX_SHARDS];
};

/* `births` has, by ring, the number of the birth of its new blocks. */
void ht_match_window(struct ht_matches *matches, size_t matcher,
		     const struct ht_event_window *window, struct ht_live_blocks *live,
		     const uint32_t *births);

/* Whether no matcher has stopped before the end of a window of this size. */
bool ht_matches_are_complete(const struct ht_matches *matches, size_t size);
