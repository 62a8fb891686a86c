/*
 * Ingest: takes the events out of all rings, and delivers them to a sink in order (events.h).
 *
 * A drain reads the stamp counter first and the rings' heads second, and delivers only the stamps
 * below the counter's value. Whatever happened before such an event was published before that event
 * was stamped, and so is among what the heads reveal. See preload/protocol/protocol.h.
 */
#pragma once

#include "preload/writer/ingest/ring_reader.h"

struct ht_ingest {
	const struct ht_control *control;
	int shared_fd;
	struct ht_info_table *infos;
	const struct ht_live_blocks *live;
	struct ht_event_sink sink;
	/* Optional. A drain can be long, so this is called between its windows. */
	void (*pause)(void *context);
	void *pause_context;

	HT_ARRAY(struct ht_ring_reader *) readers; /* By the ring's index. */
	HT_ARRAY(struct ht_ring_reader *) active;  /* Those with events left in this drain. */
	struct ht_turns turns;
	struct ht_event_window window;
};

/* Borrows everything. For infos and live, see ht_ring_reader_decode(). */
void ht_ingest_init(struct ht_ingest *ingest, const struct ht_control *control, int shared_fd,
		    struct ht_info_table *infos, const struct ht_live_blocks *live,
		    struct ht_event_sink sink);

/* Delivers every event that was published before the call. Returns whether there was any. */
bool ht_ingest_drain(struct ht_ingest *ingest);

/* The nodes of the stack tree have been numbered anew. */
void ht_ingest_forget_nodes(struct ht_ingest *ingest);
/* The code from start up to end has changed, so return addresses there are to be named anew. */
void ht_ingest_forget_code(struct ht_ingest *ingest, uint64_t start, uint64_t end);
