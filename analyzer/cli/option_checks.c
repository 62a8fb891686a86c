#include "analyzer/cli/option_checks.h"

#include "analyzer/read/files.h"
#include "analyzer/report/views/table.h"

bool ht_options_show_change(const struct ht_analyzer_options *options)
{
	return options->base_path || options->query.is_net;
}

bool ht_options_save_recording(const struct ht_analyzer_options *options)
{
	ht_for_each (output, &options->outputs)
		if (output->format && !output->format->write)
			return true;
	return false;
}

static struct ht_error *check_saving(const struct ht_analyzer_options *options)
{
	const struct ht_query *query = &options->query;
	if (options->paths.count > 1 || query->with_children || query->with_all_parts ||
	    ht_options_show_change(options) || options->outputs.count > 1)
		return ht_error_create("the recording format takes one recording and one output");
	if (query->ignores_heap)
		return ht_error_create("the recording format copies every event; use "
				       "--pages-as-heap when you read the copy");
	if (query->from.text || query->to.text || query->thread || options->function_filter)
		return ht_error_create("the recording format copies every event; select times, "
				       "threads and functions when you read the copy");
	return NULL;
}

const char *ht_options_scan_user(const struct ht_analyzer_options *options)
{
	if (options->report.view_flags[HT_VIEW_holders])
		return "--holders";
	if (options->report.flamegraph_cost == HT_COST_UNREACHABLE)
		return "--flamegraph-cost-type=unreachable";
	return options->report.cost == HT_COST_UNREACHABLE ? "--cost=unreachable" : NULL;
}

static struct ht_error *check_scan_use(const struct ht_analyzer_options *options)
{
	const struct ht_report_options *report = &options->report;
	const char *user = ht_options_scan_user(options);
	const char *obstacle = ht_query_scan_obstacle(&options->query);
	ht_for_each (condition, &options->conditions)
		user = !user && ht_condition_needs_scan(condition) ? condition->text : user;
	if (user && obstacle)
		return ht_error_create("%s: %s", user, obstacle);
	if (report->cost == HT_COST_UNREACHABLE && report->by == HT_BY_THREAD)
		return ht_error_create("--by=thread: a scan does not tell which thread allocated a "
				       "block; choose another --cost");
	if (report->view_flags[HT_VIEW_holders] && options->function_filter)
		return ht_error_create("--holders explains the whole heap; leave out "
				       "--filter-bt-function");
	return NULL;
}

static bool is_plain(const struct ht_time *time)
{
	return time->text && !time->mark.length && !time->may_be_mark &&
	       time->base == HT_SINCE_START;
}

static bool has_several_recordings(const struct ht_analyzer_options *options)
{
	if (options->query.with_children || ht_options_show_change(options))
		return true;
	struct ht_recording_list list = { 0 };
	size_t unopened = 0;
	ht_for_each (path, &options->paths) {
		struct ht_error *error = ht_recording_list_add(&list, *path);
		unopened += error != NULL;
		ht_error_destroy(error);
	}
	size_t count = list.count + unopened;
	ht_recording_list_deinit(&list);
	return count > 1;
}

static struct ht_error *check_live(const struct ht_analyzer_options *options)
{
	const struct ht_query *query = &options->query;
	const struct ht_report_options *report = &options->report;
	if (options->paths.count > 1 || !strcmp(options->paths.items[0], "-"))
		return ht_error_create(
			"--live follows one file; name the recording, and not its parts");
	bool has_view = report->by || report->site || report->bottom_up;
	for (enum ht_view_id id = 0; id < HT_VIEW_COUNT; id++)
		has_view |= report->view_flags[id];
	if (has_view || query->from.text || query->to.text || query->thread ||
	    query->with_children || query->with_all_parts || query->ignores_heap ||
	    options->base_path || options->function_filter || options->conditions.count ||
	    options->suppression_paths.count || options->outputs.count > 1 ||
	    options->outputs.items->path || options->outputs.items->format != &ht_text_format)
		return ht_error_create(
			"--live shows the present, as text; it takes only the options for "
			"folding and naming, and --cost, --top, --width and --interval");
	if (report->has_cost && report->cost != HT_COST_LEAKED &&
	    report->cost != HT_COST_ALLOCATIONS)
		return ht_error_create("with --live, --cost can be live or calls");
	return NULL;
}

struct ht_error *ht_check_combinations(const struct ht_analyzer_options *options)
{
	if (options->is_live)
		return check_live(options);
	if (options->interval_ms)
		return ht_error_create("--interval is for --live; add that");
	const struct ht_time *from = &options->query.from;
	const struct ht_time *to = &options->query.to;
	if (is_plain(from) && is_plain(to) && from->ms >= to->ms)
		return ht_error_create("--from %s is not before %s", from->text, to->text);
	if (options->query.is_net && (!from->text || options->base_path))
		return ht_error_create(
			"--net compares two times of one run; give --from TIME, and no --diff");
	if (options->query.with_children && (from->mark.length || to->mark.length))
		return ht_error_create("a mark belongs to one process; with --with-children, give "
				       "its time, such as 1.5s");
	for (enum ht_view_id id = HT_VIEW_COUNT; id-- > 0;) {
		if (!ht_view_is_chosen(id, &options->report))
			continue;
		const char *refusal = ht_views[id]->needs_one_recording;
		if (!refusal || !has_several_recordings(options))
			refusal =
				ht_options_show_change(options) ? ht_views[id]->refuses_diff : NULL;
		if (refusal)
			return ht_error_create("%s", refusal);
	}
	if (options->query.explains_memory && (options->query.thread || options->function_filter))
		return ht_error_create("--memory explains the whole process; leave out --%s",
				       options->query.thread ? "thread" : "filter-bt-function");
	return ht_options_save_recording(options) ? check_saving(options) : check_scan_use(options);
}

struct ht_error *ht_check_conditions(const struct ht_analyzer_options *options)
{
	ht_for_each (condition, &options->conditions)
		if (condition->is_growth && !ht_options_show_change(options))
			return ht_error_create("--fail-if '%s' is about growth; add --diff BASE",
					       condition->text);
	return NULL;
}
