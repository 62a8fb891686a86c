/* The view of the sites that keep growing. */
#include <sys/param.h>

#include "analyzer/report/views/view.h"
#include "analyzer/views/growth.h"

enum {
	FIGURE_WIDTH = 10
};

static void print_growth(struct ht_report *report)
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
	size_t shown = MIN(growth.count, ht_rows_shown(report));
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

static void write_growth(struct ht_json *json, struct ht_report *report)
{
	struct ht_growth growth = ht_growth_find(ht_report_sites(report));
	if (growth.is_too_short) {
		ht_json_string(json, "growth", NULL);
		return;
	}
	ht_json_open(json, "growth", '[');
	ht_for_each (site, &growth) {
		ht_json_open(json, NULL, '{');
		ht_json_span(json, report, site->span);
		ht_json_integer(json, "bytes_per_second", site->bytes_per_second);
		ht_json_open(json, "live_bytes", '[');
		for (size_t part = 0; part < HT_GROWTH_PARTS; part++)
			ht_json_integer(json, NULL, site->live_bytes[part]);
		ht_json_close(json, ']');
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
	free(growth.items);
}

const struct ht_view ht_growth_view = {
	.flag = "growth",
	.help = "the sites that keep growing",
	.print = print_growth,
	.write_json = write_growth,
	.moments = HT_GROWTH_MOMENTS,
	.needs_one_recording = "--growth follows one recording over time; name only one",
};
