#include "analyzer/replay/residency.h"

#include <sys/param.h>

#include "common/format/format.h"

enum {
	PEAK_TOLERANCE = 100, /* A reading within one part in this many is at the peak too. */
	TEARDOWN_SHARE = 4,
	LASTING_MS = 500
};

void ht_residency_set_rss(struct ht_residency_replay *residency, int64_t bytes)
{
	struct ht_profile *profile = residency->profile;
	if (residency->clock->window == HT_WINDOW_CLOSED)
		return;
	residency->rss_bytes = bytes;
	if (residency->clock->window == HT_WINDOW_BEFORE)
		return;
	profile->totals.peak_rss_bytes = MAX(profile->totals.peak_rss_bytes, bytes);
	/* The record follows its tick, whose point still has the previous figure. */
	if (profile->timeline.points.count)
		ht_last(&profile->timeline.points)->rss_bytes = bytes;
}

void ht_residency_add_area(struct ht_residency_replay *residency, const struct ht_area_record *area)
{
	struct ht_profile *profile = residency->profile;
	uint32_t name = ht_intern_printable(&profile->table.strings, area->name);
	ht_push(&profile->memory.areas, (struct ht_memory_area){ .kind = area->kind,
								 .trace = (uint32_t)area->trace,
								 .name = name });
}

static struct ht_footprint footprint_of(uint64_t reserved, uint64_t accessible, uint64_t resident)
{
	return (struct ht_footprint){ (int64_t)reserved, (int64_t)accessible, (int64_t)resident };
}

static void save_chosen(const struct ht_residency_replay *residency, struct ht_memory_area *area)
{
	if (area->choice != residency->choice)
		area->footprint = area->latest;
	area->choice = residency->choice;
}

struct ht_error *ht_residency_update_area(struct ht_residency_replay *residency,
					  const struct ht_usage_record *usage)
{
	struct ht_footprint footprint =
		footprint_of(usage->reserved, usage->accessible, usage->resident);
	struct ht_memory_area *area = &residency->profile->memory.areas.items[usage->area - 1];
	struct ht_footprint *sum = &residency->coming.of_kind[area->kind];
	save_chosen(residency, area);
	ht_footprint_add(sum, area->latest, -1);
	ht_footprint_add(sum, footprint, 1);
	area->latest = footprint;
	return sum->reserved <= HT_MAX_AMOUNT
		       ? NULL
		       : ht_error_create(
				 "the areas add up to more than 2^60 bytes; the file is damaged");
}

void ht_residency_forget_areas(struct ht_residency_replay *residency)
{
	while (residency->forgotten_areas < residency->profile->memory.areas.count)
		ht_error_destroy(ht_residency_update_area(
			residency,
			&(struct ht_usage_record){ .area = ++residency->forgotten_areas }));
}

/*
 * Of the readings at the peak, the last is preferred: freed blocks often stay resident, and it
 * shows the most of that. But not one taken while the program frees everything to exit, which
 * wastes nothing. Such a reading is known by its live bytes, which fall below 1 / TEARDOWN_SHARE.
 */
static bool is_best_for_peak(struct ht_residency_replay *residency, const struct ht_memory *chosen)
{
	const struct ht_reading *reading = &residency->coming;
	int64_t resident = reading->kernel.resident, tolerance = resident / PEAK_TOLERANCE;
	if (!residency->most_resident || resident - tolerance > chosen->reading.kernel.resident)
		residency->most_live_at_peak = 0;
	residency->most_resident = MAX(residency->most_resident, resident);
	if (resident + tolerance < residency->most_resident)
		return false;
	residency->most_live_at_peak = MAX(residency->most_live_at_peak, reading->live_bytes);
	return reading->live_bytes >= residency->most_live_at_peak / TEARDOWN_SHARE;
}

/* How far the reading is, in bytes, from the state in which the window closed. */
static int64_t distance(const struct ht_residency_replay *residency,
			const struct ht_reading *reading)
{
	const struct ht_query *query = residency->clock->query;
	bool knows_live = !query->ignores_heap && !query->from.text && !query->thread;
	int64_t live = residency->profile->totals.costs.of[HT_COST_LEAKED];
	return llabs(reading->kernel.resident - residency->rss_bytes) +
	       llabs(reading->kernel.reserved - (int64_t)residency->mappings->ranges.bytes) /
		       PEAK_TOLERANCE +
	       (knows_live ? llabs(reading->live_bytes - live) : 0);
}

static bool is_best(struct ht_residency_replay *residency)
{
	const struct ht_memory *chosen = &residency->profile->memory;
	if (residency->clock->window != HT_WINDOW_CLOSED)
		return residency->clock->query->to.text ||
		       residency->clock->window == HT_WINDOW_BEFORE ||
		       is_best_for_peak(residency, chosen);
	/*
	 * Readings lag behind changes, so the first after the window may fit better than the last
	 * in it.
	 */
	bool is_next = !residency->is_choice_final;
	residency->is_choice_final = true;
	return is_next && (!chosen->has_reading || distance(residency, &residency->coming) <
							   distance(residency, &chosen->reading));
}

static void note_if_emptiest(struct ht_residency_replay *residency)
{
	const struct ht_reading *reading = &residency->previous;
	struct ht_reading *emptiest = &residency->profile->memory.emptiest;
	if (residency->clock->ms - reading->ms >= LASTING_MS &&
	    ht_split_heap(reading).free.resident > ht_split_heap(emptiest).free.resident)
		*emptiest = *reading;
}

void ht_residency_end_reading(struct ht_residency_replay *residency,
			      const struct ht_memory_record *totals)
{
	struct ht_reading *reading = &residency->coming;
	reading->kernel = footprint_of(totals->reserved, totals->accessible, totals->resident);
	reading->live_bytes = (int64_t)totals->live;
	reading->ms = residency->clock->last_tick_ms;
	if (is_best(residency)) {
		residency->profile->memory.reading = *reading;
		residency->profile->memory.has_reading = true;
		residency->choice++;
	}

	/* A reading is taken to last until the free heap has changed by a quarter. */
	note_if_emptiest(residency);
	int64_t was_free = ht_split_heap(&residency->previous).free.resident;
	if (llabs(ht_split_heap(reading).free.resident - was_free) > was_free / TEARDOWN_SHARE)
		residency->previous = *reading;
}

void ht_residency_finish(struct ht_residency_replay *residency)
{
	struct ht_memory *memory = &residency->profile->memory;
	ht_for_each (area, &memory->areas)
		save_chosen(residency, area);
	memory->is_at_time = residency->clock->query->to.text;
}
