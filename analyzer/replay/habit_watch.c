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

static void cover_stacks(struct ht_profile *profile)
{
	while (profile->habits.count < profile->stacks.count)
		ht_push(&profile->habits,
			(struct ht_stack_habits){ .stack = (uint32_t)profile->habits.count });
}

bool ht_habit_watch_begin_batch(struct ht_habit_watch *watch, uint64_t events)
{
	if (watch->profile->has_all_habits)
		cover_stacks(watch->profile);
	bool shows_all = watch->profile->has_all_habits || events < FIRST_EVENTS;
	uint64_t weight =
		shows_all ? 1 : MIN(MAX(events / EVENTS_PER_WEIGHT, LEAST_WEIGHT), MOST_WEIGHT);
	watch->weight = (int64_t)weight;
	watch->least_calls = (int64_t)(events / MANY_STACKS);
	if (!shows_all)
		watch->replaces = HT_REPLACES_NOTHING;
	/* The choice is by a hash, so that it cannot fall in step with a loop of the program. */
	return ht_hash_word(++watch->batches) % weight == 0;
}

struct ht_stack_habits *ht_habit_watch_find(struct ht_habit_watch *watch, uint32_t stack)
{
	struct ht_profile *profile = watch->profile;
	uint32_t number = ht_index_map_get(&watch->indices, stack);
	if (!number) {
		if (profile->habits.count >= MANY_STACKS &&
		    profile->stacks.items[stack].costs.of[HT_COST_ALLOCATIONS] < watch->least_calls)
			return NULL;
		ht_push(&profile->habits, (struct ht_stack_habits){ .stack = stack });
		number = (uint32_t)profile->habits.count;
		ht_map_put(&watch->indices, stack, number);
	}
	return &profile->habits.items[number - 1];
}

void ht_habit_watch_change(struct ht_habit_watch *watch, uint32_t stack, int64_t blocks)
{
	cover_stacks(watch->profile);
	ht_add_to_lifetimes(watch, &watch->profile->habits.items[stack], blocks);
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
