#include "analyzer/replay/replay.h"

#include <sys/param.h>

#include "analyzer/base/progress.h"
#include "analyzer/replay/leak_kinds.h"

static struct ht_replay *replay_of(struct ht_sink *sink)
{
	return (struct ht_replay *)sink;
}

static void on_allocation_info(struct ht_sink *sink, int64_t size, uint32_t trace,
			       int64_t requested)
{
	ht_ledger_add_info(&replay_of(sink)->ledger, size, trace, requested);
}

static struct ht_error *on_events(struct ht_sink *sink, const struct ht_heap_event *events,
				  size_t count)
{
	struct ht_replay *replay = replay_of(sink);
	return ht_part_replay_skips(&replay->parts)
		       ? NULL
		       : ht_ledger_post_events(&replay->ledger, events, count);
}

static void take_point(struct ht_replay *replay, bool is_last)
{
	struct ht_profile *profile = replay->profile;
	int64_t live = profile->totals.costs.of[HT_COST_LEAKED];
	if (replay->peak_epoch_at_tick != replay->ledger.tally.peak_epoch)
		profile->peak_ms = replay->clock.ms;
	replay->peak_epoch_at_tick = replay->ledger.tally.peak_epoch;
	ht_timeline_add_point(
		&replay->timeline,
		(struct ht_point){ .ms = replay->clock.ms,
				   .heap_bytes = live,
				   .max_heap_bytes = replay->ledger.tally.max_live_since_tick,
				   .rss_bytes = replay->residency.rss_bytes,
				   .mapped_bytes = (int64_t)replay->mappings.ranges.bytes });
	replay->ledger.tally.max_live_since_tick = live;
	ht_timeline_offer_moment(&replay->timeline,
				 (struct ht_moment){ .ms = replay->clock.ms,
						     .heap_bytes = live,
						     .events = (int64_t)replay->ledger.events },
				 is_last);
	ht_habit_watch_tick(&replay->ledger.habits, replay->clock.ms);
}

static void on_tick(struct ht_sink *sink, int64_t ms)
{
	struct ht_replay *replay = replay_of(sink);
	ht_clock_tick(&replay->clock, ms);
	if (replay->clock.window == HT_WINDOW_OPEN)
		take_point(replay, false);
}

static void on_coming_tick(struct ht_sink *sink, int64_t ms)
{
	ht_clock_expect_tick(&replay_of(sink)->clock, ms);
}

static uint32_t string_of(struct ht_replay *replay, struct ht_slice text)
{
	return ht_intern_printable(&replay->profile->table.strings, text);
}

static void add_message(struct ht_messages *messages, struct ht_slice text)
{
	ht_messages_add(messages, "%.*s", (int)text.length, text.bytes);
}

static void on_mark(struct ht_replay *replay, struct ht_slice name)
{
	struct ht_profile *profile = replay->profile;
	if (replay->clock.window == HT_WINDOW_CLOSED)
		return;
	if (profile->timeline.marks.count < HT_MAX_MARKS)
		ht_push(&profile->timeline.marks,
			(struct ht_mark){ .ms = replay->clock.ms,
					  .heap_bytes = profile->totals.costs.of[HT_COST_LEAKED],
					  .name = string_of(replay, name) });
	ht_clock_pass_mark(&replay->clock, name);
}

static struct ht_thread *thread_of(struct ht_replay *replay, uint64_t number)
{
	return ht_ledger_thread(&replay->ledger, (uint32_t)number);
}

static void on_thread(struct ht_replay *replay, const struct ht_thread_record *record)
{
	struct ht_thread *thread = thread_of(replay, record->thread);
	thread->tid = (uint32_t)record->tid;
	thread->creator = (uint32_t)record->creator;
	thread->creation_trace = (uint32_t)record->trace;
}

static void on_thread_end(struct ht_replay *replay, uint64_t number)
{
	struct ht_thread *thread = thread_of(replay, number);
	if (replay->clock.window != HT_WINDOW_CLOSED)
		thread->end_ms = replay->clock.ms;
}

static void on_stack_used(struct ht_replay *replay, const struct ht_stack_used_record *record)
{
	struct ht_thread *thread = thread_of(replay, record->thread);
	thread->stack_used = (int64_t)record->bytes;
	thread->stack_bound = record->bound;
}

/* Records outside the window come here too, since names and warnings matter to any window. */
static struct ht_error *on_record(struct ht_sink *sink, const struct ht_record *record)
{
	struct ht_replay *replay = replay_of(sink);
	struct ht_profile *profile = replay->profile;
	switch (record->type) {
	case HT_RECORD_COMMAND:
		profile->command = string_of(replay, record->command);
		break;
	case HT_RECORD_SYSTEM:
		profile->page_size = (int64_t)record->system.page_size;
		break;
	case HT_RECORD_PROCESS:
		profile->processes.items->pid = record->process.pid;
		profile->host = string_of(replay, record->process.host);
		break;
	case HT_RECORD_RUN:
		profile->processes.items->run_id = record->run_id;
		break;
	case HT_RECORD_CLOCK:
		profile->processes.items->clock_ns = (int64_t)record->clock_ns;
		break;
	case HT_RECORD_DATE:
		profile->wall_ms = (int64_t)record->date_ms;
		break;
	case HT_RECORD_PART:
		ht_part_replay_begin(&replay->parts, &record->part);
		profile->ending = 0;
		break;
	case HT_RECORD_REALLOC:
		ht_ledger_mark_realloc(&replay->ledger);
		break;
	case HT_RECORD_SUPPRESSION:
		if (!replay->query->no_embedded_suppressions)
			ht_suppressor_add_embedded(&replay->ledger.suppressor, record->suppression);
		break;
	case HT_RECORD_ALIAS:
		ht_suppressor_add_alias(&replay->ledger.suppressor, record->alias);
		break;
	case HT_RECORD_ATTACHED:
		profile->is_attached = true;
		break;
	case HT_RECORD_SAMPLE:
		if (profile->sizes.count && profile->sample_bytes != (int64_t)record->sample_bytes)
			return ht_error_create("#sample differs from that of the part before; the "
					       "file is damaged");
		profile->sample_bytes = (int64_t)record->sample_bytes;
		break;
	case HT_RECORD_SIZE:
		replay->ledger.next_size = (int64_t)record->true_size;
		break;
	case HT_RECORD_ALLOCATOR:
		add_message(&profile->allocators, record->allocator);
		break;
	case HT_RECORD_RSS:
		ht_residency_set_rss(&replay->residency,
				     (int64_t)record->rss_pages * profile->page_size);
		break;
	case HT_RECORD_MARK:
		on_mark(replay, record->mark);
		break;
	case HT_RECORD_THREAD:
		on_thread(replay, &record->thread);
		break;
	case HT_RECORD_THREAD_NAME:
		thread_of(replay, record->thread_name.thread)->name =
			string_of(replay, record->thread_name.name);
		break;
	case HT_RECORD_THREAD_END:
		on_thread_end(replay, record->thread_end);
		break;
	case HT_RECORD_STACK:
		thread_of(replay, record->stack.thread)->stack_size = (int64_t)record->stack.size;
		break;
	case HT_RECORD_STACK_USED:
		on_stack_used(replay, &record->stack_used);
		break;
	case HT_RECORD_MAP:
		return ht_part_replay_skips(&replay->parts)
			       ? NULL
			       : ht_mappings_map(&replay->mappings, &record->map);
	case HT_RECORD_UNMAP:
		ht_mappings_unmap(&replay->mappings, &record->unmap);
		break;
	case HT_RECORD_PAGES:
		profile->memory.has_mappings = true;
		profile->memory.misses_libc = record->pages == HT_COVERAGE_INTERPOSED;
		profile->memory.is_overwritten = record->pages == HT_COVERAGE_OVERWRITTEN;
		break;
	case HT_RECORD_AREA:
		ht_residency_add_area(&replay->residency, &record->area);
		break;
	case HT_RECORD_USAGE:
		return ht_residency_update_area(&replay->residency, &record->usage);
	case HT_RECORD_MEMORY:
		ht_residency_end_reading(&replay->residency, &record->memory);
		break;
	case HT_RECORD_UNSAMPLED:
		profile->memory.denial = string_of(replay, record->unsampled);
		break;
	case HT_RECORD_SCAN:
	case HT_RECORD_UNREACHABLE:
	case HT_RECORD_HOLDER:
	case HT_RECORD_HELD:
	case HT_RECORD_SCAN_END:
	case HT_RECORD_UNSCANNED:
		return ht_scan_replay_add(&replay->scans, record);
	case HT_RECORD_WARNING:
		add_message(&profile->warnings, record->warning);
		break;
	case HT_RECORD_LOST:
		profile->lost_events = (int64_t)record->lost_events;
		break;
	case HT_RECORD_CHILDREN:
		profile->children = (int64_t)record->children.count;
		profile->children_followed = record->children.followed != 0;
		break;
	case HT_RECORD_END:
		profile->ending = string_of(replay, record->end);
		replay->parts.was_ended = true;
		break;
	default:
		break;
	}
	return NULL;
}

void ht_replay_init(struct ht_replay *replay, struct ht_profile *profile,
		    const struct ht_query *query, const struct ht_index_map *wanted_threads)
{
	profile->is_windowed = query->from.text || query->to.text || query->is_net;
	ht_push(&profile->processes, (struct ht_recorded_process){ 0 });
	*replay = (struct ht_replay){
		.sink = { .allocation_info = on_allocation_info,
			  .events = on_events,
			  .tick = on_tick,
			  .coming_tick = profile->is_windowed ? on_coming_tick : NULL,
			  .other_record = on_record,
			  .copy = query->copy },
		.profile = profile,
		.query = query,
		.mappings.ledger = &replay->ledger,
		.residency = { .profile = profile,
			       .clock = &replay->clock,
			       .mappings = &replay->mappings },
		.parts = { .clock = &replay->clock,
			   .ledger = &replay->ledger,
			   .mappings = &replay->mappings,
			   .residency = &replay->residency },
		.scans = { .ledger = &replay->ledger, .clock = &replay->clock },
		.timeline = { .timeline = &profile->timeline,
			      .stacks = &profile->stacks,
			      .touched = &replay->ledger.touched,
			      .most_points =
				      query->wants_fine_points ? HT_FINE_POINTS : HT_MAX_POINTS,
			      .most_moments = query->moments },
	};
	ht_clock_init(&replay->clock, query);
	ht_ledger_init(&replay->ledger, profile, &replay->clock, &replay->summary, wanted_threads);
}

void ht_replay_finish(struct ht_replay *replay)
{
	HT_PHASE(.action = "adding up");
	/* As in heaptrack_print, the run ends a millisecond after its last tick. */
	replay->profile->totals.runtime_ms = ++replay->clock.ms;
	replay->profile->start_ms = MAX(replay->profile->start_ms, replay->clock.opening_ms);
	take_point(replay, true);
	ht_part_replay_finish(&replay->parts);
	ht_mappings_finish(&replay->mappings);
	ht_residency_finish(&replay->residency);
	ht_ledger_finish(&replay->ledger);
	ht_scan_replay_finish(&replay->scans);
	ht_suppress_by_kind(&replay->ledger.suppressor, &replay->query->stack_rules);
	ht_profile_total_losses(replay->profile);
}

void ht_replay_deinit(struct ht_replay *replay)
{
	ht_timeline_builder_deinit(&replay->timeline);
	ht_scan_replay_deinit(&replay->scans);
	ht_mappings_deinit(&replay->mappings);
	ht_ledger_deinit(&replay->ledger);
}
