#include "analyzer/replay/clock.h"

#include <sys/param.h>

#include "analyzer/read/reader.h"

void ht_clock_init(struct ht_replay_clock *clock, const struct ht_query *query)
{
	*clock = (struct ht_replay_clock){
		.query = query,
		.window = query->from.text ? HT_WINDOW_BEFORE : HT_WINDOW_OPEN,
	};
}

void ht_clock_tick(struct ht_replay_clock *clock, int64_t ms)
{
	clock->last_tick_ms = ms;
	if (clock->window == HT_WINDOW_CLOSED)
		return;
	clock->ticks++;
	clock->ms = ms;
}

void ht_clock_jump(struct ht_replay_clock *clock, int64_t ms)
{
	clock->last_tick_ms = ms = MAX(ms, clock->last_tick_ms);
	if (clock->window == HT_WINDOW_CLOSED)
		return;
	clock->ms = ms;
	if (clock->window == HT_WINDOW_OPEN && ht_clock_selects_births(clock))
		clock->opening_tick = clock->ticks + 1;
}

static void open_window(struct ht_replay_clock *clock)
{
	clock->window = HT_WINDOW_OPEN;
	clock->opening_tick = clock->ticks;
	clock->opening_ms = clock->query->from.mark.length ? clock->ms : clock->query->from.ms;
}

void ht_clock_expect_tick(struct ht_replay_clock *clock, int64_t ms)
{
	const struct ht_time *from = &clock->query->from;
	const struct ht_time *to = &clock->query->to;
	if (ms == HT_NO_TICK)
		ms = clock->ms + 1;
	clock->coming_ms = ms;
	if (clock->window == HT_WINDOW_BEFORE && !from->mark.length && (ms > from->ms || !from->ms))
		open_window(clock);
	if (clock->window == HT_WINDOW_OPEN && to->text && !to->mark.length && ms > to->ms)
		clock->window = HT_WINDOW_CLOSED;
}

/* Counts the marks that `time` names, and says whether this is its occurrence or a later one. */
static bool is_bound(const struct ht_time *time, struct ht_slice name, uint64_t *seen)
{
	return name.length && time->mark.length == name.length &&
	       !memcmp(time->mark.bytes, name.bytes, name.length) && ++*seen >= time->occurrence;
}

void ht_clock_pass_mark(struct ht_replay_clock *clock, struct ht_slice name)
{
	bool is_from = is_bound(&clock->query->from, name, &clock->from_marks_seen);
	bool is_to = is_bound(&clock->query->to, name, &clock->to_marks_seen);
	if (clock->window == HT_WINDOW_BEFORE && is_from) {
		open_window(clock);
		/* A --to in milliseconds may have passed already. */
		ht_clock_expect_tick(clock, clock->coming_ms);
	} else if (clock->window == HT_WINDOW_OPEN && is_to) {
		clock->window = HT_WINDOW_CLOSED;
	}
}
