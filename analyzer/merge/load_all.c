#include "analyzer/merge/load_all.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "analyzer/merge/concurrency.h"
#include "analyzer/merge/matching.h"
#include "analyzer/merge/merger.h"
#include "analyzer/merge/run_files.h"
#include "analyzer/merge/scan_merge.h"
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

/* start_ms is the recording's time 0 on the clock that the query's times are on. */
static struct ht_error *add_file(struct ht_merger *merger, const char *path, int64_t start_ms,
				 struct ht_query query)
{
	if (query.to.text && !query.to.mark.length && query.to.ms < start_ms)
		return NULL;
	query.from.ms = MAX(query.from.ms - start_ms, 0);
	query.to.ms -= start_ms;
	query.wants_fine_points = true;
	struct ht_profile part;
	struct ht_error *error = ht_profile_load(path, &query, &part);
	if (!error && query.with_children && query.to.text && !part.processes.items->goes_on)
		release_everything(&part);
	if (!error)
		error = ht_merger_add(merger, &part, 1);
	ht_profile_deinit(&part);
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

static struct ht_error *load_runs(const char *const *paths, size_t count,
				  const struct ht_query *query, struct ht_profile *ret)
{
	struct ht_run_files files = { 0 };
	struct ht_error *error = NULL;
	for (size_t i = 0; !error && i < count; i++)
		error = ht_run_files_add(&files, paths[i]);
	if (!error && files.count == 1) {
		struct ht_query alone = *query;
		alone.with_children = false;
		error = ht_profile_load(files.items->path, &alone, ret);
		ht_run_files_deinit(&files);
		return error;
	}

	ht_profile_init(ret);
	struct ht_merger merger = { .sum = ret };
	struct ht_index_map first_files = { 0 }; /* By run: an index plus 1. */
	for (size_t i = 0; !error && i < files.count; i++) {
		const struct ht_run_file *file = &files.items[i];
		if (!ht_index_map_get(&first_files, file->run_id))
			ht_map_put(&first_files, file->run_id, i + 1);
		int64_t origin_ns =
			files.items[ht_index_map_get(&first_files, file->run_id) - 1].clock_ns;
		error = add_file(&merger, file->path, (file->clock_ns - origin_ns) / HT_NS_IN_MS,
				 *query);
	}
	ht_merger_finish(&merger);
	name_after_main_process(ret);
	describe_merge(ret);
	ht_index_map_deinit(&first_files);
	ht_run_files_deinit(&files);
	return error;
}

static struct ht_error *load_sum(const char *const *paths, size_t count,
				 const struct ht_query *query, struct ht_profile *ret)
{
	if (query->with_children)
		return load_runs(paths, count, query, ret);
	if (count == 1)
		return ht_profile_load(paths[0], query, ret);
	ht_profile_init(ret);
	struct ht_merger merger = { .sum = ret };
	struct ht_error *error = NULL;
	for (size_t i = 0; !error && i < count; i++)
		error = add_file(&merger, paths[i], 0, *query);
	ht_merger_finish(&merger);
	describe_merge(ret);
	return error;
}

static struct ht_error *subtract(struct ht_profile *later, struct ht_profile *base,
				 struct ht_profile *ret)
{
	struct ht_merger merger = { .sum = ret };
	struct ht_error *error = ht_merger_add(&merger, later, 1);
	if (!error)
		error = ht_merger_add(&merger, base, -1);
	ht_merger_finish(&merger);
	return error;
}

static struct ht_error *load_diff(const char *const *paths, size_t count, const char *base_path,
				  const struct ht_query *query, struct ht_profile *ret)
{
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

/* The run up to --to, less the run up to --from. */
static struct ht_error *load_net_change(const char *const *paths, size_t count,
					const struct ht_query *query, struct ht_profile *ret)
{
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

	struct ht_profile later, base = { 0 };
	struct ht_error *error = load_sum(paths, count, &to_end, &later);
	if (!error)
		error = load_sum(paths, count, &to_start, &base);
	if (!error &&
	    MAX(base.totals.runtime_ms, query->from.mark.length ? 0 : query->from.ms) >
		    MAX(later.totals.runtime_ms, query->to.mark.length ? 0 : query->to.ms))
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
	if (!base_path && !query->is_net)
		return load_sum(paths, count, query, ret);
	ht_profile_init(ret);
	return base_path ? load_diff(paths, count, base_path, query, ret)
			 : load_net_change(paths, count, query, ret);
}
