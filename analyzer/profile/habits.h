/*
 * How a stack's blocks are used, which only the order of the events can show. Unless the query asks
 * for all habits, the counts are estimated from a part of the events, and only their ratios are of
 * use.
 */
#pragma once

#include <stdint.h>

struct ht_habits {
	int64_t calls;
	/* The calls whose block replaced a smaller one, and a larger one. */
	int64_t enlargements;
	int64_t reductions;
	int64_t short_lives; /* Blocks that were released within two ticks. */
	int64_t most_live_bytes;

	/*
	 * These are known only with all habits. They are sums over all blocks, and a block that is
	 * never released lives until the end.
	 */
	double lifetime_ms;
	double lifetime_events;
};

struct ht_stack_habits {
	struct ht_habits habits;
	uint32_t stack;
	bool has_changed; /* This and the next are used only during the replay, from tick to tick.
			   */
	int64_t new_blocks;
};

static inline void ht_habits_add(struct ht_habits *sum, const struct ht_habits *habits)
{
	sum->calls += habits->calls;
	sum->enlargements += habits->enlargements;
	sum->reductions += habits->reductions;
	sum->short_lives += habits->short_lives;
	sum->most_live_bytes += habits->most_live_bytes;
	sum->lifetime_ms += habits->lifetime_ms;
	sum->lifetime_events += habits->lifetime_events;
}
