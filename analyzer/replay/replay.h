/*
 * Turns a recording's events into a profile, in one pass.
 *
 * Each stack's share of the peak needs no second pass: every new peak starts an epoch, and the
 * first change to a stack in an epoch saves what it had live, which is what it had at that peak.
 */
#pragma once

#include "analyzer/read/reader.h"
#include "analyzer/replay/memory_replay.h"
#include "analyzer/replay/suppressions.h"

/* An `a` record. */
struct ht_kind {
	int64_t size;
	uint32_t stack;
	uint32_t size_index : 31;
	uint32_t is_suppressed : 1;
};

/* More about a kind, kept only for a sampled recording or a window over one without ages. */
struct ht_kind_counts {
	double calls_per_sample;
	int64_t samples;
	int64_t temporary_samples;
	int64_t live_inside; /* Blocks from inside the window, and from before it. */
	int64_t live_before;
};

enum ht_window_state {
	HT_WINDOW_BEFORE,
	HT_WINDOW_OPEN,
	HT_WINDOW_CLOSED
};

/* The running totals, apart so that they can stay in registers. */
struct ht_tally {
	int64_t live;
	int64_t peak;
	int64_t allocated;
	int64_t max_live_since_tick;
	int64_t temporary_per_thread;
	uint32_t peak_epoch;
	uint32_t last_info; /* Of the previous event if it allocated; else all ones. */
};

struct ht_replay {
	struct ht_sink sink;
	struct ht_profile *profile;
	const struct ht_query *query;
	const struct ht_index_map *wanted_threads; /* By number; NULL for all. */
	struct ht_read_summary summary;
	struct ht_suppressor suppressor;
	struct ht_memory_replay memory;

	HT_ARRAY(struct ht_kind) kinds;
	HT_ARRAY(struct ht_kind_counts) kind_counts;
	HT_ARRAY(uint32_t) trace_stacks; /* These three hold an index plus 1. */
	struct ht_index_map size_indices;
	struct ht_index_map thread_indices;
	uint32_t recent_threads[64]; /* Indices, by the low bits of the number. */

	int64_t ms;
	int64_t last_tick_ms; /* Unlike ms, it goes on after the window. */
	int64_t coming_ms;    /* Known only if the query has a window. */
	uint64_t ticks;	      /* `c` records so far. */
	int64_t rss_bytes;
	struct ht_tally tally;
	uint32_t peak_epoch_at_tick;

	enum ht_window_state window;
	uint64_t opening_tick;
	uint64_t from_marks_seen;
	uint64_t to_marks_seen;
	uint64_t guessed_releases;
	uint64_t unmatched_releases;
};

void ht_replay_init(struct ht_replay *replay, struct ht_profile *profile,
		    const struct ht_query *query, const struct ht_index_map *wanted_threads);
/* Completes the profile's figures after the last record. */
void ht_replay_finish(struct ht_replay *replay);
void ht_replay_deinit(struct ht_replay *replay);

/* Adds the thread if it is new, which moves the others. */
struct ht_thread *ht_replay_thread(struct ht_replay *replay, uint32_t number);

/* The index of the trace's stack, which is added if it is new. */
uint32_t ht_replay_stack(struct ht_replay *replay, uint32_t trace);

/*
 * For a query that ignores the heap: one call that takes `bytes`, and the release of any part of
 * them. birth_tick is what replay->ticks was at the charge. Both heed the window and the thread.
 */
struct ht_error *ht_replay_charge(struct ht_replay *replay, uint32_t stack, uint32_t thread,
				  int64_t bytes);
void ht_replay_release(struct ht_replay *replay, uint32_t stack, uint32_t owner, int64_t bytes,
		       uint64_t birth_tick);

/* In records.c: the sink's handler of header and `#` records. */
struct ht_error *ht_replay_record(struct ht_sink *sink, struct ht_slice word,
				  struct ht_cursor *fields);
