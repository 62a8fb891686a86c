#include "analyzer/merge/merger.h"

#include <sys/param.h>

#include "analyzer/merge/scan_merge.h"
#include "common/format/format.h"

enum {
	MAX_SHARED_MESSAGES = 200,
	WITH_INFERENCE = 1,
	WITHOUT_INFERENCE = 2
};

static uint32_t copy_string(struct ht_merger *merger, const struct ht_profile *part,
			    uint32_t string)
{
	return ht_intern_string(&merger->sum->table.strings, ht_profile_string(part, string));
}

static uint32_t copy_ip(struct ht_merger *merger, const struct ht_profile *part,
			const struct ht_ip *ip)
{
	struct ht_stack_table *table = &merger->sum->table;
	size_t first = table->frames.count;
	const struct ht_frame *frames = ht_ip_frames(&part->table, ip);
	for (uint32_t i = 0; i < ip->frame_count; i++)
		ht_push(&table->frames,
			(struct ht_frame){ copy_string(merger, part, frames[i].function),
					   copy_string(merger, part, frames[i].file),
					   frames[i].line, frames[i].is_inferred });
	/* The module and the marker are part of the key, so they are pushed as a temporary frame.
	 */
	uint32_t module = copy_string(merger, part, ip->module);
	ht_push(&table->frames, (struct ht_frame){ .file = module, .line = ip->marker });
	uint32_t index = ht_intern(&merger->locations, &table->frames.items[first],
				   (table->frames.count - first) * sizeof(struct ht_frame));
	table->frames.count = first;
	if (index == table->ips.count) {
		table->frames.count += ip->frame_count;
		ht_push(&table->ips, (struct ht_ip){ .module = module,
						     .first_frame = (uint32_t)first,
						     .frame_count = ip->frame_count,
						     .is_generated = ip->is_generated,
						     .marker = ip->marker });
	}
	return index;
}

/* Returns the sum's trace for each of part's. */
static uint32_t *copy_traces(struct ht_merger *merger, const struct ht_profile *part)
{
	struct ht_stack_table *table = &merger->sum->table;
	HT_AUTO_FREE uint32_t *ips = ht_new(uint32_t, part->table.ips.count);
	for (size_t i = 1; i < part->table.ips.count; i++)
		ips[i] = copy_ip(merger, part, &part->table.ips.items[i]);
	uint32_t *traces = ht_new(uint32_t, part->table.traces.count);
	for (size_t i = 1; i < part->table.traces.count; i++) {
		const struct ht_trace *own = &part->table.traces.items[i];
		struct ht_trace trace = { ips[own->ip], traces[own->parent] };
		traces[i] = ht_index_map_get(&merger->traces, ht_pair(trace.ip, trace.parent));
		if (traces[i])
			continue;
		traces[i] = (uint32_t)table->traces.count;
		ht_map_put(&merger->traces, ht_pair(trace.ip, trace.parent), table->traces.count);
		ht_push(&table->traces, trace);
	}
	return traces;
}

static void add_builds(struct ht_merger *merger, const struct ht_profile *part)
{
	struct ht_index_map *builds = &merger->sum->table.builds;
	for (size_t i = 0; i < part->table.builds.capacity; i++) {
		const struct ht_index_slot *slot = &part->table.builds.slots[i];
		if (!slot->index)
			continue;
		uint32_t module = copy_string(merger, part, (uint32_t)slot->key);
		uint32_t known = ht_index_map_get(builds, module);
		ht_map_put(builds, module,
			   !known || known == slot->index ? slot->index : HT_SEVERAL_BUILDS);
	}
}

/* Sites move to callers with inferred files, so they do not match those of a file without any. */
static void check_inference(struct ht_merger *merger, const struct ht_profile *part)
{
	bool has_inferred = false;
	ht_for_each (frame, &part->table.frames)
		has_inferred |= frame->is_inferred;
	ht_for_each (ip, &part->table.ips) {
		const struct ht_frame *frame = ht_ip_frames(&part->table, ip);
		if (!ip->module || (has_inferred ? !frame->is_inferred : frame->file != 0))
			continue;
		const char *name = ht_base_name(ht_profile_string(part, ip->module));
		uint32_t key = ht_intern_string(&merger->sum->table.strings, name);
		uint32_t seen = ht_index_map_get(&merger->inference, key);
		uint32_t now = seen | (has_inferred ? WITH_INFERENCE : WITHOUT_INFERENCE);
		ht_map_put(&merger->inference, key, now);
		if (now != seen && now == (WITH_INFERENCE | WITHOUT_INFERENCE))
			ht_messages_add(
				&merger->sum->warnings,
				"only some of the recordings have inferred files for %s, so its "
				"sites do not match; add them to an older recording with "
				"heaptrace-analyze OLD.zst --sysroot=/ -o OLD.zst",
				name);
	}
}

static uint32_t stack_of_trace(struct ht_merger *merger, uint32_t trace)
{
	struct ht_stacks *stacks = &merger->sum->stacks;
	if (!ht_index_map_get(&merger->stacks, trace)) {
		ht_push(stacks, (struct ht_stack){ .trace = trace });
		ht_map_put(&merger->stacks, trace, stacks->count);
	}
	return ht_index_map_get(&merger->stacks, trace) - 1;
}

static void add_totals(struct ht_totals *sum, const struct ht_totals *part, int sign)
{
	ht_costs_add(&sum->costs, &part->costs, sign);
	ht_block_counts_add(&sum->blocks, part->blocks, sign);
	sum->concurrent_peak_bytes += sign * part->concurrent_peak_bytes;
	sum->suppressed_bytes += sign * part->suppressed_bytes;
	sum->suppressed_unreachable_bytes += sign * part->suppressed_unreachable_bytes;
	sum->temporary_per_thread += sign * part->temporary_per_thread;
	sum->peak_rss_bytes += sign * part->peak_rss_bytes;
	sum->runtime_ms = sign > 0 ? MAX(sum->runtime_ms, part->runtime_ms)
				   : sum->runtime_ms - part->runtime_ms;
}

static void add_stack(struct ht_stack *sum, const struct ht_stack *stack, int sign)
{
	for (int cost = 0; cost < HT_EVENT_COST_COUNT; cost++)
		sum->costs.of[cost] += sign * stack->costs.of[cost];
	sum->blocks.at_peak += sign * stack->blocks.at_peak;
	sum->blocks.live += sign * stack->blocks.live;
}

/* Returns the sum's stack for each of part's. */
static uint32_t *add_stacks(struct ht_merger *merger, const struct ht_profile *part,
			    const uint32_t *traces, int sign)
{
	struct ht_profile *sum = merger->sum;
	uint32_t *stacks = ht_new(uint32_t, part->stacks.count);
	for (size_t i = 0; i < part->stacks.count; i++) {
		const struct ht_stack *stack = &part->stacks.items[i];
		stacks[i] = stack_of_trace(merger, traces[stack->trace]);
		add_stack(&sum->stacks.items[stacks[i]], stack, sign);
	}
	if (sign < 0)
		ht_extend(&sum->base_stacks, sum->stacks.count);
	for (size_t i = 0; sign < 0 && i < part->stacks.count; i++)
		add_stack(&sum->base_stacks.items[stacks[i]], &part->stacks.items[i], 1);
	ht_for_each (own, &part->stacks.losses) {
		struct ht_loss loss = { own->direct, own->indirect, stacks[own->stack] };
		ht_stacks_add_loss(&sum->stacks, loss, sign);
		if (sign < 0)
			ht_stacks_add_loss(&sum->base_stacks, loss, 1);
	}
	return stacks;
}

static void add_sizes(struct ht_merger *merger, const struct ht_profile *part,
		      const uint32_t *stacks, int sign)
{
	ht_for_each (size, &part->sizes) {
		struct ht_stack_size wanted = *size;
		wanted.stack = stacks[size->stack];
		if (size->calls)
			ht_profile_size(merger->sum, &merger->sizes, wanted)->calls +=
				sign * size->calls;
	}
}

static void add_habits(struct ht_merger *merger, const struct ht_profile *part,
		       const uint32_t *stacks)
{
	struct ht_profile *sum = merger->sum;
	ht_for_each (entry, &part->habits) {
		uint32_t stack = stacks[entry->stack];
		if (!ht_index_map_get(&merger->habits, stack)) {
			ht_push(&sum->habits, (struct ht_stack_habits){ .stack = stack });
			ht_map_put(&merger->habits, stack, sum->habits.count);
		}
		ht_habits_add(
			&sum->habits.items[ht_index_map_get(&merger->habits, stack) - 1].habits,
			&entry->habits);
	}
}

static void add_suppressions(struct ht_merger *merger, const struct ht_profile *part, int sign)
{
	struct ht_profile *sum = merger->sum;
	ht_for_each (use, &part->suppressions) {
		if (!use->stacks)
			continue;
		uint32_t pattern = copy_string(merger, part, use->pattern);
		size_t at = 0;
		while (at < sum->suppressions.count &&
		       sum->suppressions.items[at].pattern != pattern)
			at++;
		if (at == sum->suppressions.count)
			ht_push(&sum->suppressions,
				(struct ht_suppression_use){ .pattern = pattern,
							     .is_named = use->is_named });
		sum->suppressions.items[at].stacks += sign * use->stacks;
		sum->suppressions.items[at].bytes += sign * use->bytes;
	}
}

/* What two threads must share to be the same one in a diff, from the best evidence to the least. */
enum thread_likeness {
	SAME_NUMBER_AND_NAME,
	SAME_NAME, /* Threads that start together get their numbers in any order. */
	BOTH_MAIN, /* It is named after its program, which may have been renamed. */
	LIKENESS_COUNT
};

static uint64_t thread_key(const struct ht_thread *thread, enum thread_likeness likeness)
{
	if (likeness == BOTH_MAIN)
		return thread->number == 1;
	return ht_pair(likeness == SAME_NAME ? thread->number == 1 : thread->number,
		       thread->name + 1);
}

/* The base's threads begin at first_of_base. Each that has a twin is added to it, and removed. */
static void pair_threads(struct ht_profile *sum, size_t first_of_base)
{
	struct ht_thread *threads = sum->threads.items;
	HT_AUTO_FREE bool *is_paired = ht_new(bool, sum->threads.count);
	/* The unpaired threads with one key make a list, whose links are indices plus 1. */
	HT_AUTO_FREE uint32_t *next = ht_new(uint32_t, first_of_base);
	for (enum thread_likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++) {
		struct ht_index_map heads = { 0 };
		for (size_t i = first_of_base; i-- > 0;) {
			uint64_t key = thread_key(&threads[i], likeness);
			if (is_paired[i] || !key)
				continue;
			next[i] = ht_index_map_get(&heads, key);
			ht_map_put(&heads, key, i + 1);
		}
		for (size_t i = first_of_base; i < sum->threads.count; i++) {
			uint64_t key = thread_key(&threads[i], likeness);
			uint32_t twin = is_paired[i] ? 0 : ht_index_map_get(&heads, key);
			if (!twin || is_paired[twin - 1])
				continue;
			if (next[twin - 1])
				ht_map_put(&heads, key, next[twin - 1]);
			ht_costs_add(&threads[twin - 1].costs, &threads[i].costs, 1);
			is_paired[twin - 1] = is_paired[i] = true;
		}
		ht_index_map_deinit(&heads);
	}
	size_t kept = first_of_base;
	for (size_t i = first_of_base; i < sum->threads.count; i++)
		if (!is_paired[i])
			threads[kept++] = threads[i];
	sum->threads.count = kept;
}

/* A thread that only the base has comes after those of the other files, with negative figures. */
static void add_threads(struct ht_merger *merger, const struct ht_profile *part,
			const uint32_t *traces, int sign)
{
	size_t first = merger->sum->threads.count;
	ht_for_each (thread, &part->threads) {
		struct ht_thread copy = *thread;
		copy.costs = (struct ht_costs){ 0 };
		ht_costs_add(&copy.costs, &thread->costs, sign);
		copy.name = copy_string(merger, part, thread->name);
		copy.creation_trace = traces[thread->creation_trace];
		copy.file = merger->sum->file_count + thread->file;
		ht_push(&merger->sum->threads, copy);
	}
	if (sign < 0)
		pair_threads(merger->sum, first);
}

static struct ht_timeline take_timeline(struct ht_merger *merger, struct ht_profile *part,
					size_t process, const uint32_t *stacks)
{
	struct ht_timeline *own = part->processes.count == 1
					  ? &part->timeline
					  : &part->processes.items[process].timeline;
	struct ht_timeline timeline = *own;
	*own = (struct ht_timeline){ 0 };
	ht_for_each (mark, &timeline.marks)
		mark->name = copy_string(merger, part, mark->name);
	ht_for_each (moment, &timeline.moments)
		ht_for_each (change, &moment->changes)
			change->stack = stacks[change->stack];
	return timeline;
}

static void take_processes(struct ht_merger *merger, struct ht_profile *part,
			   const uint32_t *stacks)
{
	for (size_t i = 0; i < part->processes.count; i++) {
		struct ht_recorded_process copy = part->processes.items[i];
		copy.timeline = take_timeline(merger, part, i, stacks);
		copy.command = copy_string(merger, part, copy.command);
		copy.path = copy_string(merger, part, copy.path);
		copy.ending = copy_string(merger, part, copy.ending);
		ht_push(&merger->sum->processes, copy);
	}
	merger->sum->peak_ms = part->peak_ms;
}

static void share_message(struct ht_merger *merger, const struct ht_profile *part,
			  struct ht_messages *list, const char *text)
{
	bool is_one = part->processes.count == 1;
	ht_for_each (known, &merger->messages) {
		if (known->list == list && !strcmp(known->text, text)) {
			known->others += known->path && is_one;
			return;
		}
	}
	uint32_t path = is_one ? copy_string(merger, part, part->processes.items->path) : 0;
	/* A list holds far fewer than this, and its notes must not crowd the warnings out. */
	if (merger->messages.count <
	    (list == &merger->sum->warnings ? 2u : 1u) * MAX_SHARED_MESSAGES)
		ht_push(&merger->messages,
			(struct ht_shared_message){ list, ht_copy_string(text), path, 0 });
}

static void add_facts(struct ht_merger *merger, const struct ht_profile *part)
{
	struct ht_profile *sum = merger->sum;
	if (!sum->file_count) {
		sum->command = copy_string(merger, part, part->command);
		sum->page_size = part->page_size;
		sum->is_complete = sum->has_threads = sum->knows_reallocs = sum->has_one_clock =
			true;
	}
	sum->sample_bytes = MAX(sum->sample_bytes, part->sample_bytes);
	sum->lost_events += part->lost_events;
	sum->children += part->children;
	sum->is_complete &= part->is_complete;
	sum->has_threads &= part->has_threads;
	sum->knows_reallocs &= part->knows_reallocs;
	sum->has_one_clock &= part->has_one_clock;
	sum->is_running |= part->is_running;
	sum->is_attached |= part->is_attached;
	sum->ends_early |= part->ends_early;
	sum->is_windowed = part->is_windowed;
	sum->counts_pages = part->counts_pages;
	sum->has_all_habits = part->has_all_habits;
	ht_for_each (allocator, &part->allocators)
		ht_messages_add(&sum->allocators, "%s", *allocator);
	ht_for_each (line, &part->scope)
		ht_messages_add(&sum->scope, "%s", *line);
	ht_for_each (warning, &part->warnings)
		share_message(merger, part, &sum->warnings, *warning);
	ht_for_each (note, &part->notes)
		share_message(merger, part, &sum->notes, *note);
}

struct ht_error *ht_merger_add(struct ht_merger *merger, struct ht_profile *part, int sign)
{
	struct ht_profile *sum = merger->sum;
	int64_t largest =
		MAX(part->totals.costs.of[HT_COST_ALLOCATED], part->totals.peak_rss_bytes);
	int64_t scanned = 0;
	ht_for_each (attempt, &part->scans.attempts)
		scanned += attempt->is_used ? attempt->live.bytes : 0;
	merger->magnitude += MAX(largest, scanned);
	if (merger->magnitude > 2 * HT_MAX_AMOUNT)
		return ht_error_create("%s: the files add up to more than 2^61 bytes",
				       ht_profile_string(part, part->processes.items->path));

	HT_AUTO_FREE uint32_t *traces = copy_traces(merger, part);
	HT_AUTO_FREE uint32_t *stacks = add_stacks(merger, part, traces, sign);
	add_totals(&sum->totals, &part->totals, sign);
	add_builds(merger, part);
	check_inference(merger, part);
	add_sizes(merger, part, stacks, sign);
	add_suppressions(merger, part, sign);
	add_threads(merger, part, traces, sign);
	ht_merge_scans(sum, part, traces, sign);
	add_facts(merger, part);
	if (sign < 0) {
		sum->base = part->totals;
		sum->is_diff = true;
	} else {
		add_habits(merger, part, stacks);
		take_processes(merger, part, stacks);
		sum->file_count += part->file_count;
	}
	return NULL;
}

void ht_merger_finish(struct ht_merger *merger)
{
	struct ht_profile *sum = merger->sum;
	if (sum->processes.count == 1) {
		sum->timeline = sum->processes.items->timeline;
		sum->processes.items->timeline = (struct ht_timeline){ 0 };
	}
	ht_for_each (message, &merger->messages) {
		const char *path = ht_profile_string(sum, message->path);
		if (message->others)
			ht_messages_add(message->list, "%s and %u more: %s", path, message->others,
					message->text);
		else
			ht_messages_add(message->list, "%s%s%s", path, *path ? ": " : "",
					message->text);
		free(message->text);
	}
	free(merger->messages.items);
	ht_interner_deinit(&merger->locations);
	ht_index_map_deinit(&merger->traces);
	ht_index_map_deinit(&merger->stacks);
	ht_index_map_deinit(&merger->habits);
	ht_size_index_deinit(&merger->sizes);
	ht_index_map_deinit(&merger->inference);
}
