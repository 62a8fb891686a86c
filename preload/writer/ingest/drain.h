/*
 * Ingest: takes the events out of all rings, and delivers them to a sink in order (events.h).
 *
 * A drain reads the stamp counter first and the rings' heads second, and delivers only the stamps
 * below the counter's value. Whatever happened before such an event was published before that event
 * was stamped, and so is among what the heads reveal. See preload/protocol/protocol.h.
 *
 * A drain is cut into windows. Each is opened, decoded, closed, resolved, delivered and cleared,
 * and pipeline.h decides which thread does what. Only decoding may be done by several at once.
 */
#pragma once

#include "preload/writer/ingest/ring_reader.h"

struct ht_ingest {
	const struct ht_control *control;
	int shared_fd;
	struct ht_info_table *infos;
	const struct ht_live_blocks *live;
	struct ht_event_sink sink;

	HT_ARRAY(struct ht_ring_reader *) readers; /* By the ring's index. */
	HT_ARRAY(struct ht_ring_reader *) active;  /* Those that had events when the drain began. */
	size_t unfinished;			   /* The first so many of them have events left. */
	struct ht_turns turns;
	uint64_t next_stamp;   /* The first that no window has covered. */
	uint64_t end_stamp;    /* Of the drain. */
	bool is_pressed;       /* As in ht_event_batch. */
	uint64_t events_taken; /* From all rings, since the start. */
};

/* Borrows everything. For infos and live, see ht_ring_reader_decode(). */
void ht_ingest_init(struct ht_ingest *ingest, const struct ht_control *control, int shared_fd,
		    struct ht_info_table *infos, const struct ht_live_blocks *live,
		    struct ht_event_sink sink);

/*
 * Begins a drain of every event that was published before the call. Returns false if there is none.
 * Otherwise it needs at least one window, if only for late events.
 */
bool ht_ingest_begin(struct ht_ingest *ingest);

static inline uint64_t ht_ingest_stamps_left(const struct ht_ingest *ingest)
{
	return ingest->end_stamp - ingest->next_stamp;
}

/* In the rings, as of the start of the drain. */
uint64_t ht_ingest_unread_bytes(const struct ht_ingest *ingest);

/* Gives a clear window as many of the stamps below end_stamp as it can hold. */
void ht_ingest_open(struct ht_ingest *ingest, struct ht_event_window *window, uint64_t end_stamp);
/* Fills the window from those rings that fall to this one of `count` decoders. */
void ht_ingest_decode(const struct ht_ingest *ingest, struct ht_event_window *window,
		      size_t decoder, size_t count);
/* Call when every decoder is done. It gives the room in the rings back. */
void ht_ingest_close(struct ht_ingest *ingest, const struct ht_event_window *window);
/* Prints the definitions of a resolved window, and hands its events to the sink. */
void ht_ingest_deliver(const struct ht_ingest *ingest, struct ht_event_window *window,
		       const struct ht_matches *matches);

/* The nodes of the stack tree have been numbered anew. */
void ht_ingest_forget_nodes(struct ht_ingest *ingest);
/* The code from start up to end has changed, so return addresses there are to be named anew. */
void ht_ingest_forget_code(struct ht_ingest *ingest, uint64_t start, uint64_t end);
