#include "analyzer/replay/habit_watch.h"

#include <sys/param.h>

enum {
	FIRST_EVENTS = 4096,
	/* After those, one batch in this many is shown: ever fewer, as the events add up. */
	LEAST_WEIGHT = 16,
	MOST_WEIGHT = 256,
	EVENTS_PER_WEIGHT = 16384,
	/* After this many stacks, only those with at least that share of the events are added. */
	MANY_STACKS = 16384
};

bool ht_habit_watch_begin_batch(struct ht_habit_watch *watch, uint64_t events)
{
	bool shows_all = watch->profile->has_all_habits || events < FIRST_EVENTS;
	uint64_t weight =
		shows_all ? 1 : MIN(MAX(events / EVENTS_PER_WEIGHT, LEAST_WEIGHT), MOST_WEIGHT);
	watch->weight = (int64_t)weight;
	watch->least_calls = (int64_t)(events / MANY_STACKS);
	watch->has_previous &= shows_all;
	/* The choice is by a hash, so that it cannot fall in step with a loop of the program. */
	return ht_hash_word(++watch->batches) % weight == 0;
}

/* Returns NULL for a stack that is too rare to be watched. */
static struct ht_stack_habits *habits_of(struct ht_habit_watch *watch, uint32_t stack)
{
	struct ht_profile *profile = watch->profile;
	uint32_t number = ht_index_map_get(&watch->indices, stack);
	if (!number) {
		if (!profile->has_all_habits && profile->habits.count >= MANY_STACKS &&
		    profile->stacks.items[stack].costs.of[HT_COST_ALLOCATIONS] < watch->least_calls)
			return NULL;
		ht_push(&profile->habits, (struct ht_stack_habits){ .stack = stack });
		number = (uint32_t)profile->habits.count;
		ht_map_put(&watch->indices, stack, number);
	}
	return &profile->habits.items[number - 1];
}

/*
 * A block replaces another in one of two ways. realloc is recorded as a release and then an
 * allocation. A container such as std::vector allocates the new block, and then releases the old.
 */
static void note_replacement(const struct ht_habit_watch *watch, const struct ht_stack_size *size,
			     bool is_release, struct ht_habits *habits)
{
	const struct ht_stack_size *previous = &watch->previous;
	if (!watch->has_previous || is_release == watch->was_release)
		return;
	if (is_release ? previous->stack != size->stack || previous->is_realloc : !size->is_realloc)
		return;
	int64_t change = is_release ? previous->size - size->size : size->size - previous->size;
	habits->enlargements += change > 0 ? watch->weight : 0;
	habits->reductions += change < 0 ? watch->weight : 0;
}

/* The lifetimes add up to the times of the releases, less those of the allocations. */
static void add_to_lifetimes(struct ht_habit_watch *watch, struct ht_stack_habits *entry,
			     int64_t blocks)
{
	entry->habits.lifetime_events -= (double)blocks * (double)watch->events++;
	if (!entry->has_changed)
		ht_push(&watch->changed, (uint32_t)(entry - watch->profile->habits.items));
	entry->has_changed = true;
	entry->new_blocks += blocks;
}

void ht_habit_watch_event(struct ht_habit_watch *watch, const struct ht_heap_event *event,
			  int64_t blocks)
{
	struct ht_profile *profile = watch->profile;
	const struct ht_stack_size *size = &profile->sizes.items[event->info];
	struct ht_stack_habits *entry = habits_of(watch, size->stack);
	if (!entry) {
		watch->has_previous = false;
		return;
	}
	struct ht_habits *habits = &entry->habits;
	if (!event->is_release)
		habits->calls += blocks * watch->weight;
	else if (event->age <= 1)
		habits->short_lives -= blocks * watch->weight;
	habits->most_live_bytes = MAX(habits->most_live_bytes,
				      profile->stacks.items[size->stack].costs.of[HT_COST_LEAKED]);
	if (!profile->sample_bytes)
		note_replacement(watch, size, event->is_release, habits);
	watch->previous = *size;
	watch->was_release = event->is_release;
	watch->has_previous = true;
	if (profile->has_all_habits)
		add_to_lifetimes(watch, entry, blocks);
}

void ht_habit_watch_change(struct ht_habit_watch *watch, uint32_t stack, int64_t blocks)
{
	add_to_lifetimes(watch, habits_of(watch, stack), blocks);
}

void ht_habit_watch_tick(struct ht_habit_watch *watch, int64_t ms)
{
	ht_for_each (index, &watch->changed) {
		struct ht_stack_habits *entry = &watch->profile->habits.items[*index];
		entry->habits.lifetime_ms -= (double)entry->new_blocks * (double)ms;
		entry->new_blocks = 0;
		entry->has_changed = false;
	}
	watch->changed.count = 0;
}

void ht_habit_watch_finish(struct ht_habit_watch *watch, int64_t ms)
{
	struct ht_profile *profile = watch->profile;
	if (!profile->has_all_habits)
		return;
	ht_habit_watch_tick(watch, ms);
	ht_for_each (entry, &profile->habits) {
		double left = (double)profile->stacks.items[entry->stack].blocks.live;
		entry->habits.lifetime_ms += left * (double)ms;
		entry->habits.lifetime_events += left * (double)watch->events;
	}
}

void ht_habit_watch_deinit(struct ht_habit_watch *watch)
{
	ht_index_map_deinit(&watch->indices);
	free(watch->changed.items);
}
