/*
 * The sink that joins the stages. It passes each ordered event to heap accounting, and what that
 * returns to output. Notes go to notes.c.
 */
#pragma once

#include "preload/writer/heap/audit.h"
#include "preload/writer/ingest/events.h"
#include "preload/writer/memory/unseen.h"
#include "preload/writer/output/heap_records.h"
#include "preload/writer/zoom/zoom.h"

/* Each stage's state for the thread that is using a ring. */
struct ht_ring_user {
	struct ht_heap_caller caller;
	struct ht_thread_label label;
};

/* Set the first five members, and zero the rest. */
struct ht_dispatcher {
	struct ht_heap *heap;
	struct ht_output *output;
	struct ht_memory_tracker *memory;
	struct ht_zoom *zoom;
	struct ht_heap_audit audit;

	struct ht_unseen_watch unseen;
	HT_ARRAY(struct ht_ring_user) users; /* By the ring's index. */
};

struct ht_event_sink ht_dispatcher_sink(struct ht_dispatcher *dispatcher);

/* The number of the birth that a block gets if it comes through this ring now. */
uint32_t ht_dispatcher_birth(struct ht_dispatcher *dispatcher, uint32_t ring);
