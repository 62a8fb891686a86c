/*
 * The first half of the event interface: what ingest delivers. (The second is output/accounted.h.)
 *
 *   rings --ingest--> ht_ordered_event --heap--> ht_accounted_* --output--> text
 *
 * Ingest hands batches of events to a sink. It promises that:
 *
 * - If one event happened before another, it comes first, in its batch or in an earlier one.
 * - Every event is delivered once, and its stack has been numbered and written.
 * - The sink runs on the main thread.
 *
 * The batch and its notes belong to ingest, and are in private memory. A sink that needs
 * either after it returns must copy it. Everything else in an event is a plain value.
 */
#pragma once

#include "preload/protocol/protocol.h"

/*
 *   kind (HT_EVENT_*)    word                 index
 *   NONE                 A gap: a stamp whose event has not been published. Skip it.
 *   ALLOC, RESIZED       the block's address  its allocation info
 *   RELEASE, RELEASE_TEMPORARY,
 *   RESIZE_INTENT        the block's address
 *   RESIZE_OUTCOME       an ht_resize_outcome
 *   NOTE, STACK_NOTE     see ht_event_note()  its stack's node, or 0
 */
struct ht_ordered_event {
	uint64_t word;
	uint32_t index;
	uint16_t ring; /* Which ring it came from. A note tells when a ring changes its thread. */
	uint8_t kind;
	uint8_t shard_key; /* That of `word`. */
};

enum {
	HT_LOOKAHEAD = 16 /* This many events past a batch's end may be read, to prefetch by. */
};

struct ht_event_batch {
	const struct ht_ordered_event *events;
	size_t count;
	uint32_t ring_count; /* Every event's ring is below this. It never falls. */
	bool is_pressed;     /* Several rings had events in this drain, or it began far behind. */
	/* If not NULL, other threads have applied the events to the live blocks (matching.h). */
	const struct ht_matches *matches;
};

struct ht_event_sink {
	void (*consume)(void *context, const struct ht_event_batch *batch);
	void *context;
};

/* The payload follows the header. */
static inline const struct ht_note_header *ht_event_note(struct ht_ordered_event event)
{
	return (const void *)(uintptr_t)event.word;
}
