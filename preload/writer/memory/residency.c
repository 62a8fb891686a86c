#include "preload/writer/memory/residency.h"

#include <sys/param.h>

#include "preload/writer/base/clock.h"
#include "preload/writer/memory/reconcile.h"
#include "preload/writer/memory/usage.h"

void ht_residency_init(struct ht_residency *residency, int proc_fd)
{
	struct ht_reading_job *reading = &residency->reader.reading;
	ht_reading_init(reading, proc_fd);
	residency->schedule.is_sampling = residency->heap->infos.sample_bytes != 0;
	if (reading->open_errno)
		ht_print_record(residency->output, HT_RECORD_UNSAMPLED,
				.unsampled = ht_slice_of(strerror(reading->open_errno)));
}

static uint64_t live_bytes(const struct ht_residency *residency)
{
	return ht_heap_current_totals(residency->heap).live_bytes;
}

static bool can_read_residency(const struct ht_residency *residency)
{
	return residency->mappings->is_followed && residency->reader.reading.smaps_file;
}

static void prepare_reading(struct ht_residency *residency, uint64_t live)
{
	struct ht_reading_job *reading = &residency->reader.reading;
	reading->wants_residency = can_read_residency(residency);
	ht_usage_prepare(reading, residency->mappings);
	ht_threads_prepare_reading(residency->threads, reading);
	residency->at_start.calls_ended = residency->calls_ended;
	residency->at_start.changes = residency->mappings->changes;
	residency->at_start.live_bytes = live;
	ht_schedule_note_start(&residency->schedule);
	residency->pages->read_before_bytes = 0;
}

/*
 * The kernel's list can correct our ranges only if no call that maps or unmaps overlapped the
 * reading or has followed it. Otherwise only the main stack is corrected, which no call changes.
 */
static void correct_mappings(struct ht_residency *residency)
{
	struct ht_mappings *mappings = residency->mappings;
	const struct ht_maps *maps = &residency->reader.reading.maps;
	const struct ht_pages_control *pages = residency->pages;
	if (pages->calls_begun == residency->at_start.calls_ended &&
	    pages->own_claimed == pages->own_taken &&
	    mappings->changes == residency->at_start.changes) {
		ht_mappings_reconcile(mappings, maps, 0, UINT64_MAX, HT_UNKNOWN_ORIGIN);
		residency->at_start.changes = mappings->changes;
		return;
	}
	for (size_t i = 0; i < maps->entries.count; i++) {
		const struct ht_maps_entry *entry = &maps->entries.items[i];
		if (strcmp(ht_maps_name(maps, entry), "[stack]") == 0)
			ht_mappings_reconcile(mappings, maps, entry->start, entry->end,
					      HT_UNKNOWN_ORIGIN);
	}
}

static void write_totals(struct ht_residency *residency, uint64_t live)
{
	struct ht_area_usage total = residency->total;
	residency->live_at_reading = live;
	ht_print_record(residency->output, HT_RECORD_MEMORY,
			.memory = { total.reserved, total.accessible, total.resident, live });
}

static void write_result(struct ht_residency *residency, bool is_last)
{
	const struct ht_reading_job *reading = &residency->reader.reading;
	uint64_t now_ns = ht_now_ns();
	ht_schedule_note_end(&residency->schedule, now_ns, now_ns - residency->output->start_ns,
			     reading->cost_ns);
	if (!reading->succeeded)
		return;
	ht_threads_write_reading(residency->threads, reading, is_last);
	if (residency->mappings->is_followed)
		correct_mappings(residency);
	if (!reading->wants_residency)
		return;
	/* The larger figure, so that blocks that came or went meanwhile never look like waste. */
	uint64_t live = MAX(residency->at_start.live_bytes, live_bytes(residency));
	ht_usage_find_heaps(residency->mappings, &residency->heap->live, live_bytes(residency));
	struct ht_area_usage total = residency->total = ht_usage_total(reading);
	ht_print_tick(residency->output, now_ns, total.resident / reading->page_size);
	ht_usage_write(reading, residency->mappings);
	write_totals(residency, live);
	ht_schedule_note_totals(&residency->schedule, total.reserved, total.resident, live);
}

void ht_residency_before_drain(struct ht_residency *residency)
{
	residency->calls_ended = residency->pages->calls_ended;
	residency->has_result =
		!residency->is_reading_last && ht_reading_thread_collect(&residency->reader, false);
}

void ht_residency_after_drain(struct ht_residency *residency)
{
	if (residency->has_result)
		write_result(residency, false);
	residency->has_result = false;
}

void ht_residency_settle(struct ht_residency *residency)
{
	if (!residency->has_result && !ht_reading_thread_collect(&residency->reader, true))
		return;
	residency->has_result = residency->is_reading_last = false;
	/* A thread may have ended since the last drain, and its stack been reused. */
	residency->reader.reading.stacks.count = 0;
	write_result(residency, false);
}

void ht_residency_repeat_totals(struct ht_residency *residency)
{
	if (residency->total.reserved)
		write_totals(residency, residency->live_at_reading);
}

static void read_now(struct ht_residency *residency, uint64_t live, bool is_last)
{
	struct ht_reading_job *reading = &residency->reader.reading;
	ht_residency_settle(residency);
	prepare_reading(residency, live);
	ht_reading_run(reading);
	write_result(residency, is_last);
}

void ht_residency_read_peak(struct ht_residency *residency)
{
	if (residency->pages->read_before_bytes)
		read_now(residency, residency->schedule.live_at_growth, false);
}

void ht_residency_begin_last(struct ht_residency *residency)
{
	ht_residency_settle(residency);
	prepare_reading(residency, 0);
	ht_reading_thread_start(&residency->reader);
	residency->is_reading_last = true;
}

void ht_residency_read_last(struct ht_residency *residency)
{
	if (!residency->is_reading_last) {
		read_now(residency, 0, true);
		return;
	}
	ht_reading_thread_collect(&residency->reader, true);
	residency->is_reading_last = false;
	write_result(residency, true);
}

void ht_residency_tick(struct ht_residency *residency, uint64_t now_ns, uint64_t resident_pages)
{
	const struct ht_mappings *mappings = residency->mappings;
	ht_schedule_observe(&residency->schedule, resident_pages * mappings->page_size,
			    live_bytes(residency));
	if (!resident_pages || residency->reader.is_busy)
		return;

	struct ht_mappings_summary summary = {
		.reserved = mappings->ranges.bytes,
		.has_changed = mappings->changes != residency->at_start.changes,
		.can_read_residency = can_read_residency(residency),
	};
	struct ht_reading_plan plan = ht_schedule_plan(&residency->schedule, now_ns, summary);
	residency->pages->read_before_bytes = plan.read_before_bytes;
	if (plan.action == HT_PLAN_READ) {
		prepare_reading(residency, plan.live);
		ht_reading_thread_start(&residency->reader);
	} else if (plan.action == HT_PLAN_REPEAT_TOTALS) {
		ht_print_tick(residency->output, now_ns, resident_pages);
		write_totals(residency, plan.live);
	}
}
