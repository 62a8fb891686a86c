/*
 * Works out each stack's habits from its events. That would slow the ledger down by a third, so
 * unless the query wants all habits, it is shown only the first events and a few later batches.
 */
#pragma once

#include "analyzer/profile/profile.h"
#include "common/format/decode_hot.h"

/* Set profile and zero the rest. */
struct ht_habit_watch {
	struct ht_profile *profile;
	struct ht_index_map indices; /* By stack: an index into the profile's habits, plus 1. */
	HT_ARRAY(uint32_t) changed;  /* The habits that have had an event since the last tick. */
	uint64_t batches;
	uint64_t events;     /* Those shown so far. */
	int64_t weight;	     /* How many events each one of this batch stands for. */
	int64_t least_calls; /* What a new stack needs, once many are watched. */

	struct ht_stack_size previous; /* Of the last event, if that was shown. */
	bool was_release;
	bool has_previous;
};

/* Returns whether the batch's events are to be shown. `events` came before it. */
bool ht_habit_watch_begin_batch(struct ht_habit_watch *watch, uint64_t events);
/* Call it after the event's stack has been charged. `blocks` is the change in its live blocks. */
void ht_habit_watch_event(struct ht_habit_watch *watch, const struct ht_heap_event *event,
			  int64_t blocks);
/* For a change in a stack's live blocks that is no event. Only if all habits are wanted. */
void ht_habit_watch_change(struct ht_habit_watch *watch, uint32_t stack, int64_t blocks);
/* The events since the last tick count as happening at this time. */
void ht_habit_watch_tick(struct ht_habit_watch *watch, int64_t ms);
/* Ends the lives of the blocks that are left. Call it before leaks are suppressed. */
void ht_habit_watch_finish(struct ht_habit_watch *watch, int64_t ms);
void ht_habit_watch_deinit(struct ht_habit_watch *watch);
