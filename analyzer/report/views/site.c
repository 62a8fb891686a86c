/* The view of --site: a site's costs, course over time, callers and sizes. */
#include <sys/param.h>

#include "analyzer/report/chart.h"
#include "analyzer/report/findings.h"
#include "analyzer/report/views/histogram.h"
#include "analyzer/views/site_details.h"

enum {
	LABEL_WIDTH = 14,
	FIGURE_WIDTH = 11,
	ROWS_SHOWN = 6,
	ROWS_IN_JSON = 100
};

static size_t rows_shown(const struct ht_report *report, size_t usual)
{
	return report->options->top ? report->options->top : usual;
}

static int largest_first(const void *a, const void *b, void *cost)
{
	const struct ht_site *left = *(const struct ht_site *const *)a,
			     *right = *(const struct ht_site *const *)b;
	int order = ht_costs_order(&left->costs, &right->costs, *(enum ht_cost *)cost);
	return order ? order : ht_compare(left->span, right->span);
}

/* The caller frees it. */
static const struct ht_site **rank_matches(const struct ht_selection *selection, enum ht_cost cost)
{
	const struct ht_site **ranked = ht_new(const struct ht_site *, selection->matches.count);
	for (size_t i = 0; i < selection->matches.count; i++)
		ranked[i] = &selection->matches.items[i];
	qsort_r(ranked, selection->matches.count, sizeof(*ranked), largest_first, &cost);
	return ranked;
}

static void print_figure(struct ht_report *report, const char *label, const char *figure,
			 const char *share, const char *remark)
{
	ht_print(report, HT_INK_PLAIN, "  %-*s", LABEL_WIDTH, label);
	ht_print(report, HT_INK_HEADING, "%*s", FIGURE_WIDTH, figure);
	if (*share || *remark)
		ht_print(report, HT_INK_PLAIN, " %4s%s", share, *remark ? "  " : "");
	ht_print_fitted(report, HT_INK_PLAIN, LABEL_WIDTH + FIGURE_WIDTH + 9, remark);
}

static void print_cost(struct ht_report *report, const struct ht_site *site, enum ht_cost cost,
		       int64_t blocks)
{
	const struct ht_profile *profile = report->profile;
	int64_t amount = site->costs.of[cost];
	char remark[sizeof(struct ht_figure) + 8] = "";
	if (blocks)
		snprintf(remark, sizeof(remark), "in %s", ht_format_blocks(profile, blocks).text);
	print_figure(
		report, ht_cost_label(profile, cost), ht_format_cost(profile, cost, amount).text,
		ht_format_share(amount, profile->is_diff ? 0 : profile->totals.costs.of[cost]).text,
		remark);
}

static void print_figures(struct ht_report *report, const struct ht_site_details *details)
{
	const struct ht_profile *profile = report->profile;
	const struct ht_site *site = details->site;
	print_cost(report, site, HT_COST_PEAK, site->blocks.at_peak);
	print_cost(report, site, HT_COST_ALLOCATIONS, 0);
	print_cost(report, site, HT_COST_ALLOCATED, 0);
	print_cost(report, site, HT_COST_TEMPORARY, 0);
	print_cost(report, site, HT_COST_LEAKED, site->blocks.live);
	if (ht_is_fully_scanned(&profile->scans) || site->blocks.unreachable)
		print_cost(report, site, HT_COST_UNREACHABLE, site->blocks.unreachable);

	char remark[2 * sizeof(struct ht_figure) + 64] = "";
	if (details->reallocs)
		snprintf(remark, sizeof(remark), "for %s in all",
			 ht_format_amount(profile, details->realloc_bytes, true).text);
	if (profile->knows_reallocs)
		print_figure(report, "reallocs",
			     ht_format_amount(profile, details->reallocs, false).text, "", remark);
	else if (!profile->counts_pages)
		print_figure(report, "reallocs", "?", "", "the recording does not mark them");
	if (!ht_knows_lifetime(profile, details))
		return;
	int64_t ms = ht_mean_per_call(details->habits.lifetime_ms, &details->habits);
	snprintf(
		remark, sizeof(remark), "or %s heap calls of the process",
		ht_format_count(ht_mean_per_call(details->habits.lifetime_events, &details->habits))
			.text);
	print_figure(report, "mean lifetime", ms ? ht_format_time(ms).text : "<1 ms", "",
		     profile->sample_bytes ? "" : remark);
}

static void print_neighbours(struct ht_report *report, const char *title,
			     const struct ht_neighbours *neighbours)
{
	if (!neighbours->count)
		return;
	fputc('\n', report->out);
	struct ht_columns columns = ht_print_column_headings(report, title);
	size_t shown = MIN(neighbours->count, rows_shown(report, ROWS_SHOWN));
	struct ht_costs rest = { 0 };
	for (size_t i = 0; i < neighbours->count; i++) {
		const struct ht_neighbour *row = &neighbours->items[i];
		ht_costs_add(&rest, &row->costs, i >= shown);
		if (i >= shown)
			continue;
		ht_print_costs(report, HT_INK_PLAIN, &columns, &row->costs);
		ht_print_span(report, HT_INK_PLAIN, columns.total_width, row->span);
		if (!row->caller)
			continue;
		size_t column = columns.total_width + strlen("  from ");
		ht_print(report, HT_INK_FAINT, "%*s", (int)column, "from ");
		ht_print_span(report, HT_INK_FAINT, column, row->caller);
	}
	if (shown == neighbours->count)
		return;
	ht_print_costs(report, HT_INK_FAINT, &columns, &rest);
	ht_print(report, HT_INK_FAINT, "[%s more]\n",
		 ht_format_count((int64_t)(neighbours->count - shown)).text);
}

/* Lists the sizes themselves if they are few, and else ranges of them. */
static void print_sizes(struct ht_report *report, const struct ht_selection *selection,
			const struct ht_site_details *details)
{
	const struct ht_profile *profile = report->profile;
	HT_AUTO_FREE bool *is_its_stack = ht_new(bool, profile->stacks.count);
	for (size_t i = 0; i < profile->stacks.count; i++)
		is_its_stack[i] = selection->of_stack[i] ==
				  (size_t)(details->site - selection->matches.items) + 1;
	struct ht_size_counts sizes = ht_size_counts_of(profile, is_its_stack);
	struct ht_histogram histogram = { 0 };
	bool is_exact = sizes.count <= ROWS_SHOWN;
	for (size_t i = 0; is_exact && i < sizes.count; i++) {
		const struct ht_size_count *size = &sizes.items[i];
		histogram.buckets[histogram.count++] =
			(struct ht_bucket){ size->size, size->calls, size->size * size->calls };
	}
	if (!is_exact)
		histogram = details->histogram;
	fputc('\n', report->out);
	ht_print_histogram(report, is_exact ? "bytes" : "bytes, up to", &histogram,
			   details->site->costs.of[HT_COST_ALLOCATIONS]);
	free(sizes.items);
}

static void print_site(struct ht_report *report, const struct ht_selection *selection,
		       const struct ht_site *site)
{
	struct ht_site_details *details = ht_site_details_create(ht_report_sites(report), selection,
								 &site, 1, report->options->cost);
	const char *title =
		selection->is_of_functions ? "All that is allocated through " : "Site: ";
	ht_print(report, HT_INK_HEADING, "%s", title);
	ht_print_span(report, HT_INK_HEADING, strlen(title), site->span);
	ht_report_check_name(report, site->span, &site->costs);
	print_figures(report, details);
	ht_print_chart(report, &details->course, "live");

	struct ht_waste waste = ht_waste_of(report->profile, site, &details->habits);
	if (waste.kind != HT_WASTE_NONE) {
		struct ht_text text = { 0 };
		ht_describe_waste(report, &waste, &text);
		fputc('\n', report->out);
		ht_print_message(report, HT_INK_HEADING, "finding", ht_text_string(&text));
		ht_text_deinit(&text);
	}
	print_neighbours(report, "caller", &details->callers);
	/* The sites of a wrapper are its callers again. */
	if (!(ht_span_at(report->folding, site->span)->flags & HT_SPAN_IS_ALLOCATOR))
		print_neighbours(report, selection->is_of_functions ? "site" : "allocated in",
				 &details->origins);
	print_sizes(report, selection, details);
	ht_site_details_destroy(details, 1);
}

static void print_sites(struct ht_report *report)
{
	struct ht_selection selection;
	ht_select_sites(&selection, ht_report_sites(report), report->options->site);
	HT_AUTO_FREE const struct ht_site **ranked =
		rank_matches(&selection, report->options->cost);
	struct ht_neighbours others = { 0 };
	if (!selection.matches.count)
		ht_print(report, HT_INK_PLAIN, "No site matches.\n");
	else
		print_site(report, &selection, ranked[0]);
	for (size_t i = 1; i < selection.matches.count; i++)
		ht_push(&others, (struct ht_neighbour){ .costs = ranked[i]->costs,
							.span = ranked[i]->span });
	print_neighbours(report, "other matches", &others);
	free(others.items);
	ht_selection_deinit(&selection);
}

static void write_neighbours(struct ht_json *json, const char *key, struct ht_report *report,
			     const struct ht_neighbours *neighbours)
{
	ht_json_open(json, key, '[');
	for (size_t i = 0; i < MIN(neighbours->count, rows_shown(report, ROWS_IN_JSON)); i++) {
		ht_json_open(json, NULL, '{');
		ht_json_span(json, report, neighbours->items[i].span);
		ht_json_costs(json, &neighbours->items[i].costs,
			      ht_has_scan(&report->profile->scans));
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

static void write_site(struct ht_json *json, struct ht_report *report,
		       const struct ht_site_details *details)
{
	const struct ht_profile *profile = report->profile;
	const struct ht_habits *habits = &details->habits;
	bool has_lifetime = ht_knows_lifetime(profile, details);
	ht_json_span(json, report, details->site->span);
	ht_json_costs(json, &details->site->costs, ht_has_scan(&profile->scans));
	ht_json_blocks(json, details->site->blocks, ht_has_scan(&profile->scans));
	ht_json_integer_or_null(json, "reallocs", details->reallocs, profile->knows_reallocs);
	ht_json_integer_or_null(json, "mean_lifetime_ms",
				has_lifetime ? ht_mean_per_call(habits->lifetime_ms, habits) : 0,
				has_lifetime);
	ht_json_integer_or_null(json, "mean_lifetime_events",
				has_lifetime ? ht_mean_per_call(habits->lifetime_events, habits)
					     : 0,
				has_lifetime && !profile->sample_bytes);
	write_neighbours(json, "callers", report, &details->callers);
	write_neighbours(json, "allocated_in", report, &details->origins);
	ht_write_histogram(json, &details->histogram);
	ht_json_open(json, "course", '[');
	ht_for_each (point, &details->course.points) {
		ht_json_open(json, NULL, '{');
		ht_json_integer(json, "ms", point->ms);
		ht_json_integer(json, "live_bytes", point->heap_bytes);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

static void write_sites(struct ht_json *json, struct ht_report *report)
{
	struct ht_selection selection;
	ht_select_sites(&selection, ht_report_sites(report), report->options->site);
	HT_AUTO_FREE const struct ht_site **ranked =
		rank_matches(&selection, report->options->cost);
	ht_json_open(json, "site", '[');
	size_t count = MIN(selection.matches.count, rows_shown(report, ROWS_IN_JSON));
	struct ht_site_details *details = ht_site_details_create(
		ht_report_sites(report), &selection, ranked, count, report->options->cost);
	for (size_t i = 0; i < count; i++) {
		ht_json_open(json, NULL, '{');
		write_site(json, report, &details[i]);
		ht_json_bool(json, "inclusive", selection.is_of_functions);
		ht_json_close(json, '}');
	}
	ht_site_details_destroy(details, count);
	ht_json_close(json, ']');
	ht_selection_deinit(&selection);
}

static bool is_chosen(const struct ht_report_options *options)
{
	return options->site != NULL;
}

const struct ht_view ht_site_view = {
	.is_chosen = is_chosen,
	.print = print_sites,
	.write_json = write_sites,
	.moments = HT_GROWTH_MOMENTS,
};
