/*
 * Where the replay is in the recording's time, and in the window of --from and --to. Time advances
 * in ticks, which are the `c` records. The window goes from before to open to closed, never back.
 */
#pragma once

#include "analyzer/replay/query.h"

enum ht_window_state {
	HT_WINDOW_BEFORE,
	HT_WINDOW_OPEN,
	HT_WINDOW_CLOSED
};

struct ht_replay_clock {
	const struct ht_query *query;
	int64_t ms; /* This and the next stop when the window closes. */
	uint64_t ticks;
	int64_t last_tick_ms; /* This goes on. */
	int64_t coming_ms;    /* Of the next tick. Known only if the query has a window. */

	enum ht_window_state window;
	uint64_t opening_tick; /* What `ticks` was when the window opened. */
	int64_t opening_ms;
	uint64_t from_marks_seen;
	uint64_t to_marks_seen;
};

void ht_clock_init(struct ht_replay_clock *clock, const struct ht_query *query);
void ht_clock_tick(struct ht_replay_clock *clock, int64_t ms);
/* Goes on at a later time. Blocks from before it are of unknown age, and so outside the window. */
void ht_clock_jump(struct ht_replay_clock *clock, int64_t ms);
/*
 * Takes the time of the next tick, or HT_NO_TICK, before the events that lead up to it. All that is
 * known of those events is that they happened by then, so they count as happening at that time.
 */
void ht_clock_expect_tick(struct ht_replay_clock *clock, int64_t ms);
/* Opens or closes the window if the query names this mark. */
void ht_clock_pass_mark(struct ht_replay_clock *clock, struct ht_slice name);

/* Whether some blocks can be too old for the window. */
static inline bool ht_clock_selects_births(const struct ht_replay_clock *clock)
{
	return clock->query->from.ms || clock->query->from.mark.length;
}
