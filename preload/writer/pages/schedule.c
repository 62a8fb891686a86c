/*
 * When to survey. A survey costs time in proportion to the resident set, so there is one only after
 * a change, and a long rest after each; a shorter one if the program has come to rest at a new
 * high. A much higher peak is surveyed at once, as soon as the growth pauses or the program is
 * about to give memory back. Such peaks lie an eighth apart, so together they cost nine times the
 * last.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "preload/writer/clock.h"
#include "preload/writer/events.h"
#include "preload/writer/pages/memory.h"
#include "preload/writer/pages/sample.h"
#include "preload/writer/pages/state.h"

enum {
	REST_PER_COST = 50,
	REST_PER_COST_AT_HIGH = 10,
	SAMPLED_REST_FACTOR = 4,
	SHORTEST_REST_NS = 40 * HT_NS_PER_MS,
	LONGEST_REST_NS = 1000 * HT_NS_PER_MS, /* Unless the cost asks for more. */
	RESTS_PER_RUN = 64,
	PEAK_STEP = 8,
	SMALLEST_PEAK_STEP = 8 << 20,
	LASTING_NS = 500 * HT_NS_PER_MS,
	/* A change of one part in this many. */
	NOTABLE_SHARE = 64,
	SLIGHT_SHARE = 256
};

static uint64_t live_bytes(const struct ht_writer *writer)
{
	return ht_writer_totals(writer).live_bytes;
}

static void ask(struct ht_writer *writer, uint64_t live)
{
	struct ht_memory *memory = writer->memory;
	struct ht_survey *survey = &memory->surveyor.survey;
	survey->wants_residency = memory->coverage && survey->smaps;
	ht_sample_prepare(survey, &memory->mappings);
	ht_threads_prepare_survey(&writer->threads, survey);
	memory->at_question.calls_ended = memory->calls_ended;
	memory->at_question.changes = memory->mappings.changes;
	memory->at_question.live_bytes = live;
	memory->at_question.resident_pages = memory->resident_pages;
	writer->control->pages.read_before_bytes = 0;
}

/* The listing can correct the ranges only if no call overlapped it, and none has followed. */
static void correct_mappings(struct ht_writer *writer)
{
	struct ht_memory *memory = writer->memory;
	const struct ht_listing *listing = &memory->surveyor.survey.listing;
	const struct ht_pages_control *pages = &writer->control->pages;
	if (pages->calls_begun == memory->at_question.calls_ended &&
	    pages->own_claimed == pages->own_taken &&
	    memory->mappings.changes == memory->at_question.changes) {
		ht_mappings_reconcile(&memory->mappings, listing, 0, UINT64_MAX,
				      (struct ht_maker){ 0 });
		memory->at_question.changes = memory->mappings.changes;
		return;
	}
	for (size_t i = 0; i < listing->entries.count; i++) {
		const struct ht_listed *entry = &listing->entries.items[i];
		if (strcmp(ht_listed_name(listing, entry), "[stack]") == 0)
			ht_mappings_reconcile(&memory->mappings, listing, entry->start, entry->end,
					      (struct ht_maker){ 0 });
	}
}

static void write_total(struct ht_writer *writer, uint64_t live)
{
	struct ht_memory *memory = writer->memory;
	ht_output_line(&writer->output, "#memory %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64,
		       memory->total.reserved, memory->total.accessible, memory->total.resident,
		       live);
	memory->live_bytes_written = live;
}

static void write_answer(struct ht_writer *writer, bool is_last)
{
	struct ht_memory *memory = writer->memory;
	const struct ht_survey *survey = &memory->surveyor.survey;
	uint64_t now_ns = ht_now_ns();
	uint64_t rest_ns = MIN((now_ns - writer->start_ns) / RESTS_PER_RUN, LONGEST_REST_NS);
	uint64_t rest_per_cost =
		REST_PER_COST * (writer->sites.sample_bytes ? SAMPLED_REST_FACTOR : 1);
	memory->next_survey_ns =
		now_ns + MAX(MAX(rest_ns, SHORTEST_REST_NS), survey->cost_ns * rest_per_cost);
	memory->next_high_survey_ns =
		now_ns + MAX(survey->cost_ns * REST_PER_COST_AT_HIGH, SHORTEST_REST_NS);
	if (!survey->succeeded)
		return;
	ht_threads_write_survey(&writer->threads, survey, is_last);
	if (memory->coverage)
		correct_mappings(writer);
	if (!survey->wants_residency)
		return;
	/* The larger figure, so that blocks that came or went meanwhile never look like waste. */
	uint64_t live = MAX(memory->at_question.live_bytes, live_bytes(writer));
	ht_sample_find_heaps(&memory->mappings, &writer->live, live_bytes(writer));
	memory->total = ht_sample_total(survey);
	ht_write_tick(writer, now_ns, memory->total.resident / survey->page_size);
	ht_sample_write_usage(survey, &memory->mappings);
	write_total(writer, live);
	memory->most_resident_surveyed =
		MAX(memory->most_resident_surveyed, memory->total.resident);
}

void ht_memory_write_answer(struct ht_writer *writer)
{
	write_answer(writer, false);
}

static void survey_now(struct ht_writer *writer, uint64_t live, bool is_last)
{
	struct ht_surveyor *surveyor = &writer->memory->surveyor;
	/* Threads may have ended since the last drain, so the older answer's stacks are unsafe. */
	if (ht_surveyor_collect(surveyor, true)) {
		surveyor->survey.stacks.count = 0;
		write_answer(writer, false);
	}
	ask(writer, live);
	ht_survey_run(&surveyor->survey);
	write_answer(writer, is_last);
}

void ht_memory_survey_peak(struct ht_writer *writer)
{
	if (writer->control->pages.read_before_bytes)
		survey_now(writer, writer->memory->live_bytes_at_growth, false);
}

void ht_memory_finish(struct ht_writer *writer)
{
	ht_threads_read_names(&writer->threads, writer->process.proc_fd);
	survey_now(writer, 0, true);
}

static bool differs(uint64_t before, uint64_t now, uint64_t share)
{
	return MAX(before, now) - MIN(before, now) > before / share;
}

static bool has_changed(const struct ht_memory *memory)
{
	return differs(memory->at_question.resident_pages, memory->resident_pages, SLIGHT_SHARE) ||
	       memory->mappings.changes != memory->at_question.changes;
}

/*
 * Blocks that come and go within the same pages need no survey: the last one is written again. Not
 * at once, though, or a program that frees everything at its end would seem wasteful half-way.
 */
static void repeat_if_live_differs(struct ht_writer *writer, uint64_t now_ns, bool is_calm)
{
	struct ht_memory *memory = writer->memory;
	uint64_t live = memory->live_bytes_at_tick;
	uint64_t resident = memory->resident_pages * memory->mappings.page_size;
	uint64_t written = memory->live_bytes_written;
	/* Huge untouched blocks must not hide what happens to the rest. */
	if (MAX(written, live) - MIN(written, live) <= MIN(written, resident) / NOTABLE_SHARE)
		memory->live_agreed_ns = now_ns;
	uint64_t patience_ns = is_calm ? SHORTEST_REST_NS : LASTING_NS;
	if (now_ns - memory->live_agreed_ns < patience_ns ||
	    differs(memory->total.resident, resident, NOTABLE_SHARE) ||
	    differs(memory->total.reserved, memory->mappings.ranges.bytes, NOTABLE_SHARE))
		return;
	ht_write_tick(writer, now_ns, memory->resident_pages);
	write_total(writer, live);
	memory->live_agreed_ns = now_ns;
}

void ht_memory_tick(struct ht_writer *writer, uint64_t now_ns, uint64_t resident_pages)
{
	struct ht_memory *memory = writer->memory;
	uint64_t live = live_bytes(writer);
	bool is_growing = resident_pages > memory->resident_pages;
	bool is_calm = !is_growing && !differs(memory->live_bytes_at_tick, live, SLIGHT_SHARE);
	if (is_growing)
		memory->live_bytes_at_growth = live;
	memory->live_bytes_at_tick = live;
	memory->resident_pages = resident_pages;
	if (!resident_pages || memory->surveyor.is_busy)
		return;

	uint64_t resident = resident_pages * memory->mappings.page_size;
	uint64_t most = memory->most_resident_surveyed;
	bool can_survey = memory->coverage && memory->surveyor.survey.smaps;
	bool is_new_peak =
		can_survey && resident > most + MAX(most / PEAK_STEP, SMALLEST_PEAK_STEP);
	bool rests_at_high = can_survey && is_calm && resident > most + most / NOTABLE_SHARE;
	uint64_t due_ns = rests_at_high ? memory->next_high_survey_ns : memory->next_survey_ns;
	if (is_new_peak && !is_growing) {
		memory->most_resident_surveyed = resident; /* Also if smaps never shows as much. */
		ask(writer, memory->live_bytes_at_growth);
	} else if (now_ns >= due_ns && has_changed(memory)) {
		ask(writer, live);
	} else {
		writer->control->pages.read_before_bytes =
			is_new_peak ? resident / NOTABLE_SHARE : 0;
		repeat_if_live_differs(writer, now_ns, is_calm);
		return;
	}
	ht_surveyor_start(&memory->surveyor);
}
