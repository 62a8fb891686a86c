#include "analyzer/merge/load_all.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "analyzer/base/progress.h"
#include "analyzer/merge/concurrency.h"
#include "analyzer/merge/matching.h"
#include "analyzer/merge/merger.h"
#include "analyzer/merge/scan_merge.h"
#include "analyzer/merge/window.h"
#include "analyzer/replay/load.h"

/* What a process had when it ended is not live at a later time. */
static void release_everything(struct ht_profile *profile)
{
	ht_for_each (stack, &profile->stacks)
		stack->costs.of[HT_COST_LEAKED] = stack->blocks.live = 0;
	ht_for_each (thread, &profile->threads)
		thread->costs.of[HT_COST_LEAKED] = 0;
	profile->totals.costs.of[HT_COST_LEAKED] = profile->totals.blocks.live = 0;
	ht_scan_as_ended(profile);
	profile->processes.items->totals = profile->totals;
}

/* offset_ms is the added profile's time 0 on the sum's clock. */
static void add_period(struct ht_profile *sum, const struct ht_profile *added, int64_t offset_ms)
{
	int64_t start_ms = offset_ms + added->start_ms;
	sum->start_ms = sum->file_count ? MIN(sum->start_ms, start_ms) : start_ms;
	sum->is_rotated |= added->is_rotated;
	if (sum->file_count)
		return;
	sum->wall_ms = added->wall_ms ? added->wall_ms - offset_ms : 0;
	sum->host = ht_intern_string(&sum->table.strings, ht_profile_string(added, added->host));
}

static struct ht_error *add_recording(struct ht_merger *merger, struct ht_recording_files *files,
				      struct ht_place_in_run place, const struct ht_query *query)
{
	struct ht_window window;
	struct ht_error *error = ht_window_find(files, query, place, &window);
	if (error || !window.file_count)
		return error;
	window.query.wants_fine_points = true;
	struct ht_profile added;
	error = ht_profile_load(window.files, window.file_count, &window.query, &added);
	if (!error && query->with_children && query->to.text && !added.processes.items->goes_on)
		release_everything(&added);
	if (!error) {
		add_period(merger->sum, &added, place.start_ms);
		error = ht_merger_add(merger, &added, 1);
	}
	ht_profile_deinit(&added);
	return error;
}

static void describe_merge(struct ht_profile *sum)
{
	if (sum->processes.count < 2)
		return;
	ht_align_processes(sum);
	ht_messages_add(&sum->scope,
			"%zu recordings%s merged; the peak is the sum of their peaks, which need "
			"not have been at the same moment",
			sum->processes.count, sum->has_one_clock ? " of one run" : "");
}

/* A shell or a driver that has replaced itself by exec tells less than the program that it became.
 */
static void name_after_main_process(struct ht_profile *sum)
{
	ht_for_each (process, &sum->processes)
		if (process->pid == sum->processes.items->pid)
			sum->command = process->command;
}

/* The recordings are in the order of their start, and a run's clock is that of its first. */
static struct ht_place_in_run *place_in_runs(const struct ht_recording_list *list,
					     const struct ht_query *query)
{
	struct ht_place_in_run *places = ht_new(struct ht_place_in_run, list->count);
	HT_AUTO_FREE size_t *firsts = ht_new(size_t, list->count);
	struct ht_index_map runs = { 0 }; /* The index of each run's first recording, plus 1. */
	for (size_t i = 0; i < list->count; i++) {
		const struct ht_file_header *header = &list->items[i].items->header;
		uint64_t run = query->with_children ? header->run_id : i + 1;
		if (!ht_index_map_get(&runs, run))
			ht_map_put(&runs, run, i + 1);
		size_t first = firsts[i] = ht_index_map_get(&runs, run) - 1;
		places[i].start_ms =
			(header->clock_ns - list->items[first].items->header.clock_ns) /
			HT_NS_IN_MS;
		if (!ht_window_needs_end(query))
			continue;
		int64_t end_ms = places[i].start_ms + ht_recording_end_ms(&list->items[i]);
		places[first].end_ms = MAX(places[first].end_ms, end_ms);
	}
	for (size_t i = 0; i < list->count; i++)
		places[i].end_ms = places[firsts[i]].end_ms;
	ht_index_map_deinit(&runs);
	return places;
}

static struct ht_error *merge(struct ht_recording_list *list, const struct ht_place_in_run *places,
			      const struct ht_query *query, struct ht_profile *ret)
{
	struct ht_merger merger = { .sum = ret };
	struct ht_error *error = NULL;
	_Atomic uint64_t done = 0;
	HT_PHASE(.action = "merging", .done = &done, .total = list->count, .is_series = true);
	for (size_t i = 0; !error && i < list->count; i++) {
		ht_progress_set(&done, i);
		error = add_recording(&merger, &list->items[i], places[i], query);
	}
	ht_merger_finish(&merger);
	if (!error && !ret->processes.count)
		return ht_error_create("%s is before the oldest part that is there",
				       query->to.text);
	if (query->with_children)
		name_after_main_process(ret);
	describe_merge(ret);
	return error;
}

static struct ht_error *load_alone(struct ht_recording_files *files, struct ht_place_in_run place,
				   struct ht_query query, struct ht_profile *ret)
{
	query.with_all_parts |= query.with_children;
	query.with_children = false;
	struct ht_window window;
	struct ht_error *error = ht_window_find(files, &query, place, &window);
	if (error)
		return error;
	ht_profile_deinit(ret);
	return ht_profile_load(window.files, window.file_count, &window.query, ret);
}

/* The files and their ends are found once, since a running recording moves on between two loads. */
struct found_recordings {
	struct ht_recording_list list;
	struct ht_place_in_run *places;
};

static struct ht_error *find_recordings(const char *const *paths, size_t count,
					const struct ht_query *query,
					struct found_recordings *found)
{
	HT_PHASE(.action = "finding the recordings");
	struct ht_recording_list *list = &found->list;
	struct ht_error *error = NULL;
	for (size_t i = 0; !error && i < count; i++)
		error = query->with_children ? ht_recording_list_add_run(list, paths[i])
					     : ht_recording_list_add(list, paths[i]);
	for (size_t i = 0;
	     !error && query->with_all_parts && !query->with_children && i < list->count; i++)
		error = ht_find_other_parts(&list->items[i], true);
	if (!error)
		found->places = place_in_runs(list, query);
	return error;
}

static void forget_recordings(struct found_recordings *found)
{
	ht_recording_list_deinit(&found->list);
	free(found->places);
}

static struct ht_error *load_found(struct found_recordings *found, const struct ht_query *query,
				   struct ht_profile *ret)
{
	ht_profile_init(ret);
	return found->list.count == 1 ? load_alone(found->list.items, *found->places, *query, ret)
				      : merge(&found->list, found->places, query, ret);
}

static struct ht_error *load_sum(const char *const *paths, size_t count,
				 const struct ht_query *query, struct ht_profile *ret)
{
	if (count == 1 && !query->with_children && !query->with_all_parts &&
	    !query->earliest.text && !query->to.text)
		return ht_profile_load_file(paths[0], query, ret);
	struct found_recordings found = { 0 };
	struct ht_error *error = find_recordings(paths, count, query, &found);
	if (error)
		ht_profile_init(ret);
	else
		error = load_found(&found, query, ret);
	forget_recordings(&found);
	return error;
}

static struct ht_error *subtract(struct ht_profile *later, struct ht_profile *base,
				 struct ht_profile *ret)
{
	struct ht_merger merger = { .sum = ret };
	add_period(ret, later, 0);
	struct ht_error *error = ht_merger_add(&merger, later, 1);
	if (!error)
		error = ht_merger_add(&merger, base, -1);
	ht_merger_finish(&merger);
	return error;
}

static struct ht_error *load_diff(const char *const *paths, size_t count, const char *base_path,
				  const struct ht_query *query, struct ht_profile *ret)
{
	HT_PHASE(.action = "comparing");
	struct ht_profile later, base = { 0 };
	struct ht_error *error = load_sum(paths, count, query, &later);
	if (!error)
		error = load_sum(&base_path, 1, query, &base);
	if (!error) {
		ht_match_scans(&later, &base, false);
		ht_match_builds(&later, &base, &ret->notes);
		error = subtract(&later, &base, ret);
	}
	ht_messages_add(&ret->scope, "the change since %s", base_path);
	ht_profile_deinit(&later);
	ht_profile_deinit(&base);
	return error;
}

/* A time since the start may lie beyond the profile that was replayed up to it. */
static int64_t reached_ms(const struct ht_profile *profile, const struct ht_time *time)
{
	bool is_plain = !time->mark.length && !time->may_be_mark && time->base == HT_SINCE_START;
	return MAX(profile->totals.runtime_ms, is_plain ? time->ms : 0);
}

/* The run up to --to, less the run up to --from. */
static struct ht_error *load_net_change(const char *const *paths, size_t count,
					const struct ht_query *query, struct ht_profile *ret)
{
	HT_PHASE(.action = "comparing");
	struct stat status;
	for (size_t i = 0; i < count; i++)
		if (!strcmp(paths[i], "-") ||
		    (stat(paths[i], &status) == 0 && S_ISFIFO(status.st_mode)))
			return ht_error_create("--net reads a recording twice, so it cannot read a "
					       "pipe; name a file");
	struct ht_query to_end = *query;
	to_end.from = (struct ht_time){ 0 };
	struct ht_query to_start = to_end;
	to_start.to = query->from;
	const char *end = query->to.text ? query->to.text : "the end";

	struct ht_profile later = { 0 }, base = { 0 };
	struct found_recordings found = { 0 };
	struct ht_error *error = find_recordings(paths, count, query, &found);
	if (!error)
		error = load_found(&found, &to_end, &later);
	if (!error)
		error = load_found(&found, &to_start, &base);
	forget_recordings(&found);
	if (!error && reached_ms(&base, &query->from) > reached_ms(&later, &query->to))
		error = ht_error_create("--from %s is after %s, at %.3f s", query->from.text, end,
					(double)later.totals.runtime_ms / 1000);
	if (!error) {
		/* They are of the same files, so they would all come twice. */
		ht_messages_deinit(&base.warnings);
		ht_messages_deinit(&base.notes);
		ht_messages_deinit(&base.scope);
		ht_match_scans(&later, &base, true);
		base.children = base.lost_events = 0;
		error = subtract(&later, &base, ret);
		ret->start_ms = base.totals.runtime_ms;
	}
	ht_messages_add(&ret->scope,
			"the net change from %s to %s, in which releases of older blocks count too",
			query->from.text, end);
	ht_profile_deinit(&later);
	ht_profile_deinit(&base);
	return error;
}

struct ht_error *ht_profile_load_all(const char *const *paths, size_t count, const char *base_path,
				     const struct ht_query *query, struct ht_profile *ret)
{
	HT_PHASE(.action = "reading");
	/* The recordings are likely to have modules in common, whose symbols are then read once. */
	struct ht_query sharing = *query;
	sharing.naming.search.keeps_objects = true;
	sharing.naming.lookup = ht_lookup_create(&sharing.naming.search);
	ht_must(sharing.naming.lookup);
	struct ht_error *error;
	if (base_path || query->is_net) {
		ht_profile_init(ret);
		error = base_path ? load_diff(paths, count, base_path, &sharing, ret)
				  : load_net_change(paths, count, &sharing, ret);
	} else {
		error = load_sum(paths, count, &sharing, ret);
	}
	ht_lookup_destroy(sharing.naming.lookup);
	return error;
}
