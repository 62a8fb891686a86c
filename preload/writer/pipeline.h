/*
 * Takes each window of a drain through its stages. For a short drain, or if the writer is to have
 * one thread, the main thread does them all, one small window at a time. Otherwise a crew does them
 * in steps, and each window moves on by one stage in a step:
 *
 *   decode    several threads, by ring     rings to slots; infos from the cache
 *   resolve   one thread                   new stacks and infos
 *   match     several threads, by address  the tables of live blocks
 *   account   the main thread              totals, notes and text
 *
 * Every stage sees the windows in order, so the events and their order are the same either way. No
 * window is left half done after a drain or during a pause, so the rest of the writer need not know
 * of the crew.
 */
#pragma once

#include "preload/writer/base/crew.h"
#include "preload/writer/dispatch.h"
#include "preload/writer/ingest/drain.h"
#include "preload/writer/matching.h"

enum {
	HT_WINDOW_SLOTS = 1024,		 /* Few enough to stay in the first-level cache. */
	HT_CREW_WINDOW_SLOTS = 16 << 10, /* Enough that waking the crew costs little. */
	HT_LEAST_CREW_EVENTS = 2 * HT_WINDOW_SLOTS
};

enum ht_pipeline_stage {
	HT_STAGE_DECODE,
	HT_STAGE_RESOLVE,
	HT_STAGE_MATCH,
	HT_STAGE_ACCOUNT,
	HT_STAGE_COUNT
};

struct ht_crew_window {
	struct ht_event_window events;
	bool is_matched;
	struct ht_matches matches;
};

/* A drain stops for the main loop whenever it may have filled a part of the recording. */
struct ht_drain_pauses {
	uint64_t (*room)(void *context); /* The bytes that are left in the part. */
	void (*pause)(void *context);
	void *context;
};

struct ht_pipeline {
	struct ht_ingest *ingest;
	struct ht_dispatcher *dispatcher;
	struct ht_drain_pauses pauses; /* Optional. */
	struct ht_event_window own_window;

	struct ht_staffing staffing;
	struct ht_roles roles;
	struct ht_crew crew;
	struct ht_crew_window *windows; /* Used in turn. The next is always clear. */
	size_t opened;			/* How many times one has been opened. */
	struct ht_crew_window
		*stages[HT_STAGE_COUNT]; /* What each works on in this step, or NULL. */
	bool accounts_alone;		 /* The other stages sit this step out. */
	uint64_t end_stamp;		 /* Of the windows that the crew is to open. */
	HT_ARRAY(uint32_t) births;	 /* For the matchers. */
};

/* Borrows ingest and dispatcher, and starts no thread. The pipeline must not move. */
void ht_pipeline_init(struct ht_pipeline *pipeline, struct ht_ingest *ingest,
		      struct ht_dispatcher *dispatcher, struct ht_staffing staffing);

/* Delivers every event that was published before the call. Returns whether there was any. */
bool ht_pipeline_drain(struct ht_pipeline *pipeline);
