/* The view of the suppressions that matched. */
#include <inttypes.h>

#include "analyzer/report/views/view.h"

enum {
	FIGURE_WIDTH = 11
};

static void print_suppressions(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	ht_print(report, HT_INK_HEADING, "%*s %7s  suppression\n", FIGURE_WIDTH, "bytes", "stacks");
	ht_for_each (use, &profile->suppressions) {
		if (!use->stacks && !use->bytes)
			continue;
		ht_print(report, HT_INK_PLAIN, "%*s %7" PRId64 "  %s", FIGURE_WIDTH,
			 ht_format_amount(profile, use->bytes, true).text, use->stacks,
			 use->is_named ? "" : "leak:");
		ht_print_fitted(report, HT_INK_PLAIN, FIGURE_WIDTH + 15,
				ht_profile_string(profile, use->pattern));
	}
}

static void write_suppressions(struct ht_json *json, struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	ht_json_open(json, "suppressions", '[');
	ht_for_each (use, &profile->suppressions) {
		if (!use->stacks && !use->bytes)
			continue;
		ht_json_open(json, NULL, '{');
		ht_json_string(json, "pattern", ht_profile_string(profile, use->pattern));
		ht_json_integer(json, "stacks", use->stacks);
		ht_json_integer(json, "suppressed_bytes", use->bytes);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

static bool is_chosen(const struct ht_report_options *options)
{
	return options->list_suppressions == HT_YES;
}

const struct ht_view ht_suppressions_view = {
	.is_chosen = is_chosen,
	.print = print_suppressions,
	.write_json = write_suppressions,
	.is_always_in_json = true,
	.keeps_summary = true,
};
