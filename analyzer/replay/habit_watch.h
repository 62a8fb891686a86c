/*
 * Works out each stack's habits from its events. That would slow the ledger down by a third, so
 * unless the query wants all habits, it is shown only the first events and a few later batches.
 */
#pragma once

#include <sys/param.h>

#include "analyzer/profile/profile.h"
#include "common/format/decode_hot.h"

/* In ht_habit_watch.replaces, apart from the number of a stack. */
#define HT_REPLACES_NOTHING UINT32_MAX
#define HT_REPLACES_BY_REALLOC (UINT32_MAX - 1)

/* Set profile, set `replaces` to HT_REPLACES_NOTHING, and zero the rest. */
struct ht_habit_watch {
	struct ht_profile *profile;
	/* By stack: an index into the profile's habits, plus 1. All habits are by stack anyway. */
	struct ht_index_map indices;
	HT_ARRAY(uint32_t) changed; /* The habits that have had an event since the last tick. */
	uint64_t batches;
	int64_t events;	     /* Those shown so far. */
	int64_t weight;	     /* How many events each one of this batch stands for. */
	int64_t least_calls; /* What a new stack needs, once many are watched. */

	int64_t previous_size;
	/* What the next event must be to make a replacement with the last: see
	 * ht_note_replacement(). */
	uint32_t replaces;
};

/* Returns whether the batch's events are to be shown. `events` came before it. */
bool ht_habit_watch_begin_batch(struct ht_habit_watch *watch, uint64_t events);
/* Without all habits. Returns NULL for a stack that is too rare to be watched. */
struct ht_stack_habits *ht_habit_watch_find(struct ht_habit_watch *watch, uint32_t stack);
/* For a change in a stack's live blocks that is no event. Only if all habits are wanted. */
void ht_habit_watch_change(struct ht_habit_watch *watch, uint32_t stack, int64_t blocks);
/* The events since the last tick count as happening at this time. */
void ht_habit_watch_tick(struct ht_habit_watch *watch, int64_t ms);
/* Ends the lives of the blocks that are left. Call it before leaks are suppressed. */
void ht_habit_watch_finish(struct ht_habit_watch *watch, int64_t ms);
void ht_habit_watch_deinit(struct ht_habit_watch *watch);

/* The rest is for the ledger's hot loop, and has no branch on whether an event is a release. */

/*
 * A block replaces another in one of two ways. realloc is recorded as a release and then an
 * allocation. A container such as std::vector allocates the new block, and then releases the old
 * one, which is of the same stack.
 */
HT_ALWAYS_INLINE void ht_note_replacement(struct ht_habit_watch *watch, struct ht_stack_size info,
					  int64_t is_release, struct ht_habits *habits)
{
	uint32_t release_mask = (uint32_t)is_release, realloc_mask = -(uint32_t)info.is_realloc;
	uint32_t allocates = (HT_REPLACES_BY_REALLOC - 1) + info.is_realloc;
	uint32_t event = (info.stack & release_mask) | (allocates & ~release_mask);
	int64_t change = ((info.size - watch->previous_size) ^ is_release) - is_release;
	change &= -(int64_t)(event == watch->replaces);
	if (change)
		*(change > 0 ? &habits->enlargements : &habits->reductions) += watch->weight;
	watch->previous_size = info.size;
	watch->replaces = (HT_REPLACES_BY_REALLOC & release_mask) |
			  ((info.stack | realloc_mask) & ~release_mask);
}

/* The lifetimes add up to the times of the releases, less those of the allocations. */
HT_ALWAYS_INLINE void ht_add_to_lifetimes(struct ht_habit_watch *watch,
					  struct ht_stack_habits *entry, int64_t blocks)
{
	entry->habits.lifetime_events -= (double)blocks * (double)watch->events++;
	if (!entry->has_changed) {
		ht_push(&watch->changed, entry->stack);
		entry->has_changed = true;
	}
	entry->new_blocks += blocks;
}

/* `blocks` is the change in the stack's live blocks, and `live_bytes` is what it now has. */
HT_ALWAYS_INLINE void ht_add_to_habits(const struct ht_habit_watch *watch, struct ht_habits *habits,
				       const struct ht_heap_event *event, int64_t blocks,
				       int64_t live_bytes)
{
	int64_t is_release = ht_release_mask(event), weighed = blocks * watch->weight;
	habits->calls += weighed & ~is_release;
	habits->short_lives -= weighed & is_release & -(int64_t)(event->age <= 1);
	habits->most_live_bytes = MAX(habits->most_live_bytes, live_bytes);
}
