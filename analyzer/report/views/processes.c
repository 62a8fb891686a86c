/* The view of --by=process: each recording's command, lifetime, heap and resident set. */
#include <inttypes.h>
#include <sys/param.h>

#include "analyzer/report/views/view.h"

enum {
	FIGURE_WIDTH = 9,
	CALLS_WIDTH = 11,
	NAME_COLUMN = 4 * (FIGURE_WIDTH + 1) + CALLS_WIDTH + 2,
	PROCESSES_SHOWN = 15,
	LONGEST_COMMAND = 100
};

static int largest_first(const void *a, const void *b, void *context)
{
	const struct ht_report_options *options = context;
	const struct ht_recorded_process *left = *(const struct ht_recorded_process *const *)a;
	const struct ht_recorded_process *right = *(const struct ht_recorded_process *const *)b;
	int order = options->has_cost
			    ? 0
			    : ht_compare(right->totals.peak_rss_bytes, left->totals.peak_rss_bytes);
	order = order ? order
		      : ht_costs_order(&left->totals.costs, &right->totals.costs, options->cost);
	return order ? order : ht_compare(left, right);
}

/* By peak RSS, unless the user has chosen a cost. The caller frees it. */
static const struct ht_recorded_process **rank_processes(const struct ht_report *report)
{
	size_t count = report->profile->processes.count;
	const struct ht_recorded_process **ranked =
		ht_new(const struct ht_recorded_process *, count);
	for (size_t i = 0; i < count; i++)
		ranked[i] = &report->profile->processes.items[i];
	qsort_r(ranked, count, sizeof(*ranked), largest_first, (void *)report->options);
	return ranked;
}

/* Without the program's directory, and cut short, since a compiler's command fills a screen. */
static void print_command(struct ht_report *report, const char *command)
{
	if (!report->folding->rules->naming.full_names) {
		const char *slash = memrchr(command, '/', strcspn(command, " "));
		command = slash ? slash + 1 : command;
	}
	struct ht_report fitted = *report;
	if (!fitted.style.width && !report->folding->rules->naming.full_names)
		fitted.style.width = NAME_COLUMN + LONGEST_COMMAND;
	ht_print_fitted(&fitted, HT_INK_HEADING, NAME_COLUMN, command);
}

static void print_process(struct ht_report *report, const struct ht_recorded_process *process,
			  enum ht_cost cost)
{
	const struct ht_profile *profile = report->profile;
	const struct ht_totals *totals = &process->totals;
	ht_print(report, HT_INK_PLAIN, "%*s %*s %*s %*s %*s  ", FIGURE_WIDTH,
		 totals->peak_rss_bytes ? ht_format_bytes(totals->peak_rss_bytes).text : "?",
		 FIGURE_WIDTH,
		 ht_format_cost(profile, HT_COST_PEAK, totals->costs.of[HT_COST_PEAK]).text,
		 CALLS_WIDTH,
		 cost == HT_COST_UNREACHABLE && !process->is_scanned
			 ? "?"
			 : ht_format_cost(profile, cost, totals->costs.of[cost]).text,
		 FIGURE_WIDTH,
		 profile->has_one_clock ? ht_format_time(process->start_ms).text : "?",
		 FIGURE_WIDTH, ht_format_time(totals->runtime_ms).text);
	print_command(report, ht_profile_string(profile, process->command));

	struct ht_text text = { 0 };
	ht_text_printf(&text, "%s", ht_profile_string(profile, process->path));
	if (process->pid)
		ht_text_printf(&text, ", pid %" PRIu64, process->pid);
	if (process->is_running)
		ht_text_printf(&text, ", still running");
	fprintf(report->out, "%*s", NAME_COLUMN + 2, "");
	/* A file's name is of use only if it is whole. */
	ht_print(report, HT_INK_FAINT, "%s\n", ht_text_string(&text));
	ht_text_deinit(&text);
}

static void print_processes(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	const struct ht_report_options *options = report->options;
	enum ht_cost cost = options->cost == HT_COST_PEAK ? HT_COST_ALLOCATIONS : options->cost;
	HT_AUTO_FREE const struct ht_recorded_process **ranked = rank_processes(report);
	size_t count = profile->processes.count;
	size_t shown = MIN(count, options->top ? options->top : PROCESSES_SHOWN);
	ht_print(report, HT_INK_HEADING, "%*s %*s %*s %*s %*s  process\n", FIGURE_WIDTH, "peak RSS",
		 FIGURE_WIDTH, profile->counts_pages ? "mapped" : "peak heap", CALLS_WIDTH,
		 ht_cost_label(profile, cost), FIGURE_WIDTH, "start", FIGURE_WIDTH, "lifetime");
	for (size_t i = 0; i < shown; i++)
		print_process(report, ranked[i], cost);
	if (shown < count)
		ht_print(report, HT_INK_FAINT, "%*s[%s more; --top=N shows them]\n", NAME_COLUMN,
			 "", ht_format_count((int64_t)(count - shown)).text);
	if (count == 1)
		return;
	ht_print(report, HT_INK_HEADING, "%*s %*s %*s %*s  sum\n", FIGURE_WIDTH,
		 ht_format_bytes(profile->totals.peak_rss_bytes).text, FIGURE_WIDTH,
		 ht_format_cost(profile, HT_COST_PEAK, profile->totals.costs.of[HT_COST_PEAK]).text,
		 CALLS_WIDTH, ht_format_cost(profile, cost, profile->totals.costs.of[cost]).text,
		 2 * FIGURE_WIDTH + 1, "");
	if (profile->has_one_clock)
		ht_print(
			report, HT_INK_HEADING, "%*s %*s  simultaneous, at %s\n",
			2 * FIGURE_WIDTH + 1,
			ht_format_amount(profile, profile->totals.concurrent_peak_bytes, true).text,
			CALLS_WIDTH + 2 * FIGURE_WIDTH + 2, "",
			ht_format_time(profile->peak_ms).text);
}

static void write_processes(struct ht_json *json, struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	HT_AUTO_FREE const struct ht_recorded_process **ranked = rank_processes(report);
	ht_json_open(json, "groups", '[');
	for (size_t i = 0; i < profile->processes.count; i++) {
		const struct ht_recorded_process *process = ranked[i];
		ht_json_open(json, NULL, '{');
		ht_json_string(json, "name", ht_profile_string(profile, process->command));
		ht_json_costs(json, &process->totals.costs, process->is_scanned);
		ht_json_integer(json, "peak_rss_bytes", process->totals.peak_rss_bytes);
		ht_json_integer_or_null(json, "start_ms", process->start_ms,
					profile->has_one_clock);
		ht_json_integer(json, "runtime_ms", process->totals.runtime_ms);
		ht_json_integer_or_null(json, "pid", (int64_t)process->pid, process->pid);
		ht_json_string(json, "path", ht_profile_string(profile, process->path));
		ht_json_integer(json, "recording", process - profile->processes.items);
		ht_json_string_or_null(json, "ending", ht_profile_string(profile, process->ending));
		ht_json_bool(json, "running", process->is_running);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

static bool is_chosen(const struct ht_report_options *options)
{
	return options->by == HT_BY_PROCESS;
}

const struct ht_view ht_processes_view = {
	.is_chosen = is_chosen,
	.print = print_processes,
	.write_json = write_processes,
	.refuses_diff =
		"--by=process lists the processes of one run; to compare programs, use --by=module",
};
