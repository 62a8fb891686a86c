/* Adds and subtracts profiles. Stacks match by their names and lines, whatever the addresses. */
#include <sys/param.h>

#include "analyzer/replay/load.h"
#include "common/format/format.h"

struct profile_merger {
	struct ht_profile *sum;
	struct ht_interner locations; /* Location N is the sum's ip N. */
	struct ht_index_map traces;   /* By ip and parent. */
	struct ht_index_map stacks;   /* This and the next hold an index plus 1. */
	struct ht_index_map sizes;
	struct ht_index_map inference; /* From a module's base name to the bits below. */
	int64_t magnitude;
};

enum {
	WITH_INFERENCE = 1,
	WITHOUT_INFERENCE = 2
};

static uint32_t copy_string(struct profile_merger *merger, const struct ht_profile *part,
			    uint32_t string)
{
	return ht_intern_string(&merger->sum->table.strings, ht_profile_string(part, string));
}

static uint32_t copy_ip(struct profile_merger *merger, const struct ht_profile *part,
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
static uint32_t *copy_traces(struct profile_merger *merger, const struct ht_profile *part)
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

static void add_builds(struct profile_merger *merger, const struct ht_profile *part)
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
static void check_inference(struct profile_merger *merger, const struct ht_profile *part)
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

static uint32_t stack_of_trace(struct profile_merger *merger, uint32_t trace)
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
	sum->suppressed_bytes += sign * part->suppressed_bytes;
	sum->temporary_per_thread += sign * part->temporary_per_thread;
	sum->peak_rss_bytes += sign * part->peak_rss_bytes;
	sum->runtime_ms = sign > 0 ? MAX(sum->runtime_ms, part->runtime_ms)
				   : sum->runtime_ms - part->runtime_ms;
}

static void add_sizes(struct profile_merger *merger, const struct ht_profile *part, int sign)
{
	struct ht_profile *sum = merger->sum;
	ht_for_each (size, &part->sizes) {
		uint64_t key = (uint64_t)size->size;
		if (!ht_index_map_get(&merger->sizes, key)) {
			ht_push(&sum->sizes, (struct ht_size_count){ .size = size->size });
			ht_map_put(&merger->sizes, key, sum->sizes.count);
		}
		sum->sizes.items[ht_index_map_get(&merger->sizes, key) - 1].calls +=
			sign * size->calls;
	}
}

static void add_suppressions(struct profile_merger *merger, const struct ht_profile *part, int sign)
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
				(struct ht_suppression_use){ .pattern = pattern });
		sum->suppressions.items[at].stacks += sign * use->stacks;
		sum->suppressions.items[at].bytes += sign * use->bytes;
	}
}

/* The base's threads stay apart, with negative figures, after those of the other files. */
static void add_threads(struct profile_merger *merger, const struct ht_profile *part,
			const uint32_t *traces, int sign)
{
	ht_for_each (thread, &part->threads) {
		struct ht_thread copy = *thread;
		copy.costs = (struct ht_costs){ 0 };
		ht_costs_add(&copy.costs, &thread->costs, sign);
		copy.name = copy_string(merger, part, thread->name);
		copy.creation_trace = traces[thread->creation_trace];
		copy.file = merger->sum->file_count;
		ht_push(&merger->sum->threads, copy);
	}
}

static void take_timeline(struct profile_merger *merger, struct ht_profile *part,
			  const uint32_t *traces)
{
	struct ht_timeline *timeline = &merger->sum->timeline;
	*timeline = part->timeline;
	part->timeline = (struct ht_timeline){ 0 };
	merger->sum->peak_ms = part->peak_ms;
	ht_for_each (mark, &timeline->marks)
		mark->name = copy_string(merger, part, mark->name);
	ht_for_each (moment, &timeline->moments)
		ht_for_each (change, &moment->changes)
			change->stack = stack_of_trace(
				merger, traces[part->stacks.items[change->stack].trace]);
}

static void add_facts(struct profile_merger *merger, const struct ht_profile *part,
		      const char *path)
{
	struct ht_profile *sum = merger->sum;
	if (!sum->file_count) {
		sum->command = copy_string(merger, part, part->command);
		sum->page_size = part->page_size;
		sum->is_complete = sum->has_threads = true;
	}
	sum->sample_bytes = MAX(sum->sample_bytes, part->sample_bytes);
	sum->lost_events += part->lost_events;
	sum->children += part->children;
	sum->is_complete &= part->is_complete;
	sum->has_threads &= part->has_threads;
	sum->is_running |= part->is_running;
	sum->is_attached |= part->is_attached;
	sum->is_windowed = part->is_windowed;
	sum->counts_pages = part->counts_pages;
	ht_for_each (allocator, &part->allocators)
		ht_messages_add(&sum->allocators, "%s", *allocator);
	ht_for_each (line, &part->scope)
		ht_messages_add(&sum->scope, "%s", *line);
	ht_for_each (warning, &part->warnings)
		ht_messages_add(&sum->warnings, "%s: %s", path, *warning);
	ht_for_each (note, &part->notes)
		ht_messages_add(&sum->notes, "%s: %s", path, *note);
}

static struct ht_error *add_profile(struct profile_merger *merger, struct ht_profile *part,
				    const char *path, int sign, bool keeps_timeline)
{
	struct ht_profile *sum = merger->sum;
	merger->magnitude +=
		MAX(part->totals.costs.of[HT_COST_ALLOCATED], part->totals.peak_rss_bytes);
	if (merger->magnitude > 2 * HT_MAX_AMOUNT)
		return ht_error_create("%s: the files add up to more than 2^61 bytes", path);

	HT_AUTO_FREE uint32_t *traces = copy_traces(merger, part);
	ht_for_each (stack, &part->stacks) {
		uint32_t index = stack_of_trace(merger, traces[stack->trace]);
		ht_costs_add(&sum->stacks.items[index].costs, &stack->costs, sign);
	}
	add_totals(&sum->totals, &part->totals, sign);
	add_builds(merger, part);
	check_inference(merger, part);
	add_sizes(merger, part, sign);
	add_suppressions(merger, part, sign);
	add_threads(merger, part, traces, sign);
	add_facts(merger, part, path);
	if (keeps_timeline)
		take_timeline(merger, part, traces);
	if (sign < 0) {
		sum->base = part->totals;
		sum->is_diff = true;
	} else {
		sum->file_count++;
	}
	return NULL;
}

struct ht_error *ht_profile_load_all(const char *const *paths, size_t count, const char *base_path,
				     const struct ht_query *query, struct ht_profile *ret)
{
	if (count == 1 && !base_path)
		return ht_profile_load(paths[0], query, ret);

	ht_profile_init(ret);
	struct profile_merger merger = { .sum = ret };
	struct ht_error *error = NULL;
	for (size_t i = 0; !error && i < count + (base_path != NULL); i++) {
		const char *path = i < count ? paths[i] : base_path;
		struct ht_profile part;
		error = ht_profile_load(path, query, &part);
		if (!error)
			error = add_profile(&merger, &part, path, i < count ? 1 : -1,
					    count == 1 && !i);
		ht_profile_deinit(&part);
	}
	ht_profile_sort_sizes(ret);
	if (count > 1)
		ht_messages_add(&ret->scope,
				"%zu recordings merged; the peak is the sum of their peaks, which "
				"need not have been at the same moment",
				count);
	if (base_path)
		ht_messages_add(&ret->scope, "the change since %s", base_path);
	ht_interner_deinit(&merger.locations);
	ht_index_map_deinit(&merger.traces);
	ht_index_map_deinit(&merger.stacks);
	ht_index_map_deinit(&merger.sizes);
	ht_index_map_deinit(&merger.inference);
	return error;
}
