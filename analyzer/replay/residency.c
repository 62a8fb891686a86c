/*
 * Chooses one sample in one pass. As with the peak's stacks, an area's figures at the chosen sample
 * are saved only when they next change.
 */
#include <sys/param.h>

#include "analyzer/replay/replay.h"
#include "common/format/format.h"

enum {
	PEAK_TOLERANCE = 100, /* A sample within one part in this many is at the peak too. */
	TEARDOWN_SHARE = 4,
	LASTING_MS = 500
};

static struct ht_error *read_footprint(struct ht_cursor *fields, struct ht_footprint *ret)
{
	uint64_t reserved = 0, accessible = 0, resident = 0;
	struct ht_error *error = ht_read_number(fields, "reserved bytes", HT_MAX_AMOUNT, &reserved);
	if (!error)
		error = ht_read_number(fields, "accessible bytes", reserved, &accessible);
	if (!error)
		error = ht_read_number(fields, "resident bytes", reserved, &resident);
	*ret = (struct ht_footprint){ (int64_t)reserved, (int64_t)accessible, (int64_t)resident };
	return error;
}

struct ht_error *ht_on_area(struct ht_replay *replay, struct ht_cursor *fields)
{
	struct ht_profile *profile = replay->profile;
	struct ht_memory_area area = { .kind = ht_read_mapping_kind(fields) };
	struct ht_error *error =
		ht_read_index(fields, "a stack index", profile->table.traces.count, &area.trace);
	if (error)
		return error;
	area.name = ht_intern_printable(&profile->table.strings, ht_cursor_rest(fields));
	ht_push(&profile->memory.areas, area);
	return NULL;
}

static void save_chosen(const struct ht_memory_replay *memory, struct ht_memory_area *area)
{
	if (area->choice != memory->choice)
		area->footprint = area->latest;
	area->choice = memory->choice;
}

struct ht_error *ht_on_usage(struct ht_replay *replay, struct ht_cursor *fields)
{
	struct ht_memory *memory = &replay->profile->memory;
	struct ht_footprint footprint;
	uint32_t number = 0;
	struct ht_error *error = ht_read_index(fields, "an area", memory->areas.count + 1, &number);
	if (!error)
		error = read_footprint(fields, &footprint);
	if (error || !number)
		return error ? error : ht_error_create("areas count from 1; the file is damaged");
	struct ht_memory_area *area = &memory->areas.items[number - 1];
	struct ht_footprint *sum = &replay->memory.coming.of_kind[area->kind];
	save_chosen(&replay->memory, area);
	ht_footprint_add(sum, area->latest, -1);
	ht_footprint_add(sum, footprint, 1);
	area->latest = footprint;
	return sum->reserved <= HT_MAX_AMOUNT
		       ? NULL
		       : ht_error_create(
				 "the areas add up to more than 2^60 bytes; the file is damaged");
}

/*
 * The resident set stays at its peak when blocks are freed, and the last such sample tells most.
 * But a program that frees everything before it exits has not wasted that memory.
 */
static bool is_best_for_peak(struct ht_memory_replay *memory, const struct ht_memory *chosen)
{
	const struct ht_reading *sample = &memory->coming;
	int64_t resident = sample->kernel.resident, tolerance = resident / PEAK_TOLERANCE;
	if (!memory->most_resident || resident - tolerance > chosen->reading.kernel.resident)
		memory->most_live_at_peak = 0;
	memory->most_resident = MAX(memory->most_resident, resident);
	if (resident + tolerance < memory->most_resident)
		return false;
	memory->most_live_at_peak = MAX(memory->most_live_at_peak, sample->live_bytes);
	return sample->live_bytes >= memory->most_live_at_peak / TEARDOWN_SHARE;
}

/* How unlike the sample is to the moment at which the replay has stopped. */
static int64_t distance(const struct ht_replay *replay, const struct ht_reading *sample)
{
	const struct ht_query *query = replay->query;
	bool knows_live = !query->ignores_heap && !query->from.text && !query->thread;
	int64_t live = replay->profile->totals.costs.of[HT_COST_LEAKED];
	return llabs(sample->kernel.resident - replay->rss_bytes) +
	       llabs(sample->kernel.reserved - (int64_t)replay->memory.ranges.bytes) /
		       PEAK_TOLERANCE +
	       (knows_live ? llabs(sample->live_bytes - live) : 0);
}

static bool is_best(struct ht_replay *replay)
{
	struct ht_memory_replay *memory = &replay->memory;
	const struct ht_memory *chosen = &replay->profile->memory;
	if (replay->window != HT_WINDOW_CLOSED)
		return replay->query->to.text || replay->window == HT_WINDOW_BEFORE ||
		       is_best_for_peak(memory, chosen);
	/* Samples follow changes, so the next one may show that moment better than the last. */
	bool is_next = !memory->is_choice_final;
	memory->is_choice_final = true;
	return is_next && (!chosen->has_reading ||
			   distance(replay, &memory->coming) < distance(replay, &chosen->reading));
}

static void note_if_emptiest(struct ht_replay *replay)
{
	const struct ht_reading *sample = &replay->memory.previous;
	struct ht_reading *emptiest = &replay->profile->memory.emptiest;
	if (replay->ms - sample->ms >= LASTING_MS &&
	    ht_split_heap(sample).free.resident > ht_split_heap(emptiest).free.resident)
		*emptiest = *sample;
}

struct ht_error *ht_on_memory(struct ht_replay *replay, struct ht_cursor *fields)
{
	struct ht_memory_replay *memory = &replay->memory;
	struct ht_reading *sample = &memory->coming;
	uint64_t live = 0;
	struct ht_error *error = read_footprint(fields, &sample->kernel);
	if (!error)
		error = ht_read_number(fields, "live bytes", HT_MAX_AMOUNT, &live);
	if (error)
		return error;
	sample->live_bytes = (int64_t)live;
	sample->ms = replay->last_tick_ms;
	if (is_best(replay)) {
		replay->profile->memory.reading = *sample;
		replay->profile->memory.has_reading = true;
		memory->choice++;
	}

	/* A state lasts for as long as later samples find about as much free. */
	note_if_emptiest(replay);
	int64_t was_free = ht_split_heap(&memory->previous).free.resident;
	if (llabs(ht_split_heap(sample).free.resident - was_free) > was_free / TEARDOWN_SHARE)
		memory->previous = *sample;
	return NULL;
}

struct ht_error *ht_on_unsampled(struct ht_replay *replay, struct ht_cursor *fields)
{
	struct ht_profile *profile = replay->profile;
	profile->memory.denial =
		ht_intern_printable(&profile->table.strings, ht_cursor_rest(fields));
	return NULL;
}

void ht_residency_finish(struct ht_replay *replay)
{
	struct ht_memory *memory = &replay->profile->memory;
	ht_for_each (area, &memory->areas)
		save_chosen(&replay->memory, area);
	memory->is_at_time = replay->query->to.text;
}
