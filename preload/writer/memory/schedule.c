#include "preload/writer/memory/schedule.h"

#include <sys/param.h>

#include "preload/writer/base/clock.h"

enum {
	REST_PER_COST = 50,
	SAMPLED_REST_FACTOR = 4,
	SHORTEST_REST_NS = 40 * HT_NS_PER_MS,
	/* However cheap readings are, they thin out as the run gets longer, to one a second. */
	RESTS_PER_RUN = 64,
	LONGEST_REST_NS = 1000 * HT_NS_PER_MS,
	FORKED_REST_NS = 100 * HT_NS_PER_MS,
	PEAK_STEP = 8,
	SMALLEST_PEAK_STEP = 8 << 20,
	LASTING_NS = 500 * HT_NS_PER_MS,
	/* A change of one part in this many. */
	NOTABLE_SHARE = 64,
	SLIGHT_SHARE = 256
};

static uint64_t distance(uint64_t one, uint64_t other)
{
	return MAX(one, other) - MIN(one, other);
}

static bool differs(uint64_t before, uint64_t now, uint64_t share)
{
	return distance(before, now) > before / share;
}

void ht_schedule_postpone(struct ht_reading_schedule *schedule, uint64_t now_ns, uint64_t resident)
{
	schedule->due_ns = now_ns + FORKED_REST_NS;
	schedule->most_resident_read = resident;
}

void ht_schedule_observe(struct ht_reading_schedule *schedule, uint64_t resident, uint64_t live)
{
	schedule->is_growing = resident > schedule->resident;
	schedule->is_calm = !schedule->is_growing && !differs(schedule->live, live, SLIGHT_SHARE);
	if (schedule->is_growing)
		schedule->live_at_growth = live;
	schedule->live = live;
	schedule->resident = resident;
}

/*
 * Blocks that come and go within the same pages need no reading. The new figure must have lasted a
 * while, though, or a program that frees everything at its end would seem wasteful half-way
 * through.
 */
static bool should_repeat_totals(struct ht_reading_schedule *schedule, uint64_t now_ns,
				 uint64_t reserved)
{
	/* The scale is at most the resident set, or huge untouched blocks would hide the rest. */
	uint64_t scale = MIN(schedule->written_live, schedule->resident);
	if (distance(schedule->written_live, schedule->live) <= scale / NOTABLE_SHARE)
		schedule->live_agreed_ns = now_ns;
	uint64_t delay_ns = schedule->is_calm ? SHORTEST_REST_NS : LASTING_NS;
	if (now_ns - schedule->live_agreed_ns < delay_ns ||
	    differs(schedule->written_resident, schedule->resident, NOTABLE_SHARE) ||
	    differs(schedule->written_reserved, reserved, NOTABLE_SHARE))
		return false;
	schedule->written_live = schedule->live;
	schedule->live_agreed_ns = now_ns;
	return true;
}

struct ht_reading_plan ht_schedule_plan(struct ht_reading_schedule *schedule, uint64_t now_ns,
					struct ht_mappings_summary mappings)
{
	uint64_t resident = schedule->resident, most = schedule->most_resident_read;
	bool is_new_peak = mappings.can_read_residency &&
			   resident > most + MAX(most / PEAK_STEP, SMALLEST_PEAK_STEP);
	if (is_new_peak && !schedule->is_growing) {
		/* The reading may show less than statm does, and must not be repeated for that. */
		schedule->most_resident_read = resident;
		return (struct ht_reading_plan){ HT_PLAN_READ, schedule->live_at_growth, 0 };
	}

	if (now_ns >= schedule->due_ns &&
	    (mappings.has_changed || differs(schedule->resident_at_start, resident, SLIGHT_SHARE)))
		return (struct ht_reading_plan){ HT_PLAN_READ, schedule->live, 0 };

	bool repeats = should_repeat_totals(schedule, now_ns, mappings.reserved);
	return (struct ht_reading_plan){ repeats ? HT_PLAN_REPEAT_TOTALS : HT_PLAN_WAIT,
					 schedule->live,
					 is_new_peak ? resident / NOTABLE_SHARE : 0 };
}

void ht_schedule_note_start(struct ht_reading_schedule *schedule)
{
	schedule->resident_at_start = schedule->resident;
}

void ht_schedule_note_end(struct ht_reading_schedule *schedule, uint64_t now_ns, uint64_t run_ns,
			  uint64_t cost_ns)
{
	uint64_t least_ns = MAX(MIN(run_ns / RESTS_PER_RUN, LONGEST_REST_NS), SHORTEST_REST_NS);
	uint64_t rest_ns = cost_ns * REST_PER_COST;
	if (schedule->is_sampling)
		rest_ns *= SAMPLED_REST_FACTOR;
	schedule->due_ns = now_ns + MAX(rest_ns, least_ns);
}

void ht_schedule_note_totals(struct ht_reading_schedule *schedule, uint64_t reserved,
			     uint64_t resident, uint64_t live)
{
	schedule->written_reserved = reserved;
	schedule->written_resident = resident;
	schedule->written_live = live;
	schedule->most_resident_read = MAX(schedule->most_resident_read, resident);
}
