/* The flat views as text: groups, growth and the size histogram. */
#include <sys/param.h>

#include "analyzer/report/text/terminal.h"
#include "analyzer/views/growth.h"

enum {
	ROWS_SHOWN = 30,
	FIGURE_WIDTH = 10,
	BAR_WIDTH = 24
};

static size_t rows_shown(const struct ht_report *report)
{
	if (report->options->top)
		return report->options->top;
	return report->options->threshold >= 0 ? SIZE_MAX : ROWS_SHOWN;
}

void ht_print_groups(struct ht_report *report)
{
	const struct ht_report_options *options = report->options;
	struct ht_groups groups =
		ht_sites_group(ht_report_sites(report), options->by, options->cost);
	struct ht_pruning pruning = ht_report_pruning(report, 0);
	struct ht_columns columns =
		ht_print_column_headings(report, ht_grouping_names[options->by]);
	struct ht_costs rest = { 0 };
	struct ht_costs total = { 0 };
	size_t shown = 0;
	ht_for_each (group, &groups) {
		ht_costs_add(&total, &group->costs, 1);
		if (shown == rows_shown(report) || !ht_pruning_keeps(&pruning, &group->costs)) {
			ht_costs_add(&rest, &group->costs, 1);
			continue;
		}
		shown++;
		ht_print_costs(report, HT_INK_PLAIN, &columns, &group->costs);
		if (group->span)
			ht_print_span(report, HT_INK_PLAIN, columns.total_width, group->span);
		else
			ht_print_fitted(report, HT_INK_PLAIN, columns.total_width, group->name);
		ht_report_check_name(report, group->span, &group->costs);
	}
	if (shown < groups.count) {
		ht_print_costs(report, HT_INK_FAINT, &columns, &rest);
		ht_print(report, HT_INK_FAINT, "[%s more]\n",
			 ht_format_count((int64_t)(groups.count - shown)).text);
	}
	ht_print_costs(report, HT_INK_HEADING, &columns, &total);
	ht_print_fitted(report, HT_INK_HEADING, columns.total_width, "total");
	free(groups.items);
}

void ht_print_growth(struct ht_report *report)
{
	struct ht_growth growth = ht_growth_find(ht_report_sites(report));
	if (growth.is_too_short) {
		ht_print(report, HT_INK_PLAIN,
			 "The recording is too short to tell what keeps growing.\n");
	} else if (!growth.count) {
		ht_print(report, HT_INK_PLAIN, "No site keeps growing.\n");
	} else {
		ht_print_fitted(report, HT_INK_HEADING, 0,
				"Growing: bytes live in each quarter of the run");
		ht_print(report, HT_INK_HEADING, "%*s%*s%*s%*s%*s  site\n", FIGURE_WIDTH + 1,
			 "per second", FIGURE_WIDTH - 1, "first", FIGURE_WIDTH - 1, "second",
			 FIGURE_WIDTH - 1, "third", FIGURE_WIDTH - 1, "last");
	}
	size_t shown = MIN(growth.count, rows_shown(report));
	for (size_t i = 0; i < shown; i++) {
		const struct ht_growing_site *site = &growth.items[i];
		ht_print(report, HT_INK_HEADING, "%*s", FIGURE_WIDTH + 1,
			 ht_format_amount(report->profile, site->bytes_per_second, true).text);
		for (size_t part = 0; part < HT_GROWTH_PARTS; part++)
			ht_print(report, HT_INK_PLAIN, "%*s", FIGURE_WIDTH - 1,
				 ht_format_amount(report->profile, site->live_bytes[part], true)
					 .text);
		fputs("  ", report->out);
		ht_print_span(report, HT_INK_PLAIN, 5 * FIGURE_WIDTH - 1, site->span);
	}
	if (shown < growth.count)
		ht_print(report, HT_INK_FAINT, "[%s more]\n",
			 ht_format_count((int64_t)(growth.count - shown)).text);
	free(growth.items);
}

void ht_print_histogram(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	struct ht_histogram histogram = ht_histogram_of(profile);
	int64_t tallest = 1;
	for (struct ht_bucket *bucket = histogram.buckets;
	     bucket < histogram.buckets + histogram.count; bucket++)
		tallest = MAX(tallest, llabs(bucket->calls));
	ht_print(report, HT_INK_HEADING, "%15s %13s %4s %*s\n", "bytes, up to", "calls", "",
		 FIGURE_WIDTH, "allocated");
	for (struct ht_bucket *bucket = histogram.buckets;
	     bucket < histogram.buckets + histogram.count; bucket++) {
		ht_print(report, HT_INK_PLAIN, "%15s %13s %4s %*s",
			 ht_format_count(bucket->max_size).text,
			 ht_format_amount(profile, bucket->calls, false).text,
			 ht_format_share(bucket->calls,
					 profile->is_diff
						 ? 0
						 : profile->totals.costs.of[HT_COST_ALLOCATIONS])
				 .text,
			 FIGURE_WIDTH, ht_format_amount(profile, bucket->bytes, true).text);
		int length =
			(int)((double)llabs(bucket->calls) * BAR_WIDTH / (double)tallest + 0.5);
		for (int i = 0; i < length; i++)
			ht_print(report, HT_INK_PLACE, "%s%s", i ? "" : "  ",
				 report->style.unicode ? "█" : "#");
		fputc('\n', report->out);
	}
}
