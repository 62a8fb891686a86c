/*
 * Puts events in order. Stamps are consecutive numbers, so no merge is needed: the window covers a
 * range of stamps, and each event is stored at the slot of its own.
 *
 *            first_stamp             first_stamp + size
 *   stamps   ... 39 | 40  41  42  43 | 44 ...
 *   slots      late |  A   B   -   A | left in the rings for the next window
 *
 * A slot stays empty, a *gap*, if a thread has taken the stamp but not yet published the event. The
 * writer never waits for it, since the thread may be stopped or dead. If the event turns up later,
 * it is *late*: it was concurrent with all that was delivered meanwhile, and goes before the next
 * window.
 */
#pragma once

#include "common/base/array.h"
#include "preload/writer/ingest/events.h"
#include "preload/writer/ingest/note_copies.h"

enum {
	HT_WINDOW_SLOTS = 1024 /* Few enough to stay in the first-level cache. */
};

struct ht_event_window {
	_Alignas(HT_CACHE_LINE) struct ht_ordered_event slots[HT_WINDOW_SLOTS];
	uint64_t first_stamp;
	size_t size;	       /* How many slots are in use, at most HT_WINDOW_SLOTS. */
	uint64_t events_taken; /* From all rings, since the start. */
	/* A ring's thread holds one stamp at a time, so room for one from each ring is enough. */
	HT_ARRAY(struct ht_ordered_event) late;
	struct ht_note_copies notes;
};
