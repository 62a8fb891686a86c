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
 *
 * Several threads can fill a window, each from other rings. Each has a *share* of it for what does
 * not go into a slot.
 */
#pragma once

#include "common/base/array.h"
#include "preload/writer/heap/allocation_infos.h"
#include "preload/writer/ingest/events.h"
#include "preload/writer/ingest/note_copies.h"

/* An event whose stack has to be looked up in the tree, since the cache of infos lacks it. */
struct ht_stack_request {
	struct ht_ordered_event *event;
	/* The ring's stack as of its last request, of which `kept` frames stay. */
	struct ht_stack_path *path;
	uint16_t kept;
	uint16_t added; /* These follow the previous request's in the share's frames. */
	bool is_note;	/* Then it wants a node, and has no size or key. */
	uint64_t size;
	struct ht_fingerprint key;
};

struct ht_window_share {
	_Alignas(HT_CACHE_LINE) HT_ARRAY(struct ht_stack_request) requests;
	HT_ARRAY(uint64_t) frames;
	struct ht_note_copies notes;
	size_t events_taken;
	/* Whether an event affects more live blocks than that at its own address; see matching.h.
	 */
	bool is_irregular;
};

struct ht_event_window {
	struct ht_ordered_event *slots;
	size_t capacity;
	uint64_t first_stamp;
	size_t size;   /* How many slots are in use. */
	bool is_local; /* One thread takes it through all stages, and so may fetch for later ones.
			*/
	/* A ring's thread holds one stamp at a time, so room for one from each ring is enough. */
	HT_ARRAY(struct ht_ordered_event) late;
	struct ht_window_share *shares;
	size_t share_count;
	struct ht_stack_definitions definitions;
};

void ht_window_init(struct ht_event_window *window, size_t capacity, size_t share_count);

/* Gives every event that a request refers to its index. One thread at a time may do this. */
void ht_window_resolve(struct ht_event_window *window, struct ht_info_table *infos);

bool ht_window_is_irregular(const struct ht_event_window *window);

/* Makes a window that has been delivered ready for other stamps. */
void ht_window_clear(struct ht_event_window *window);
