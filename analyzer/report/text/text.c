/* The text report: what it is about, its warnings, the chosen views, and its notes. */

#include "analyzer/report/format.h"

#include "analyzer/report/chart.h"
#include "analyzer/report/findings.h"
#include "analyzer/report/scan_notes.h"
#include "analyzer/report/text/summary.h"
#include "analyzer/report/views/table.h"

static void print_scope(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	const char *command = ht_profile_string(profile, profile->command);
	ht_print_fitted(report, HT_INK_HEADING, 0, *command ? command : report->source);
	ht_for_each (line, &profile->scope)
		ht_print_message(report, HT_INK_HEADING, "showing", *line);
	ht_for_each (warning, &profile->warnings)
		ht_print_message(report, HT_INK_WARNING, "warning", *warning);
}

static void print_heap_chart(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	if (!profile->is_diff)
		ht_print_chart(report,
			       profile->processes.count > 1 ? &profile->combined
							    : &profile->timeline,
			       profile->counts_pages ? "mapped" : "heap");
}

static struct ht_error *write_text(struct ht_report *report)
{
	report->has_told_of_scans = false;
	print_scope(report);
	if (ht_shows_summary(report->options)) {
		fputc('\n', report->out);
		ht_print_totals(report);
		print_heap_chart(report);
		ht_print_findings(report);
		ht_print_sites(report);
	}
	for (enum ht_view_id id = 0; id < HT_VIEW_COUNT; id++) {
		if (ht_view_is_chosen(id, report->options)) {
			fputc('\n', report->out);
			ht_views[id]->print(report);
		}
	}
	/* These show unreachable bytes without saying of which moment. */
	bool has_figures = report->options->cost == HT_COST_UNREACHABLE || report->options->site;
	if (has_figures && ht_has_scan(&report->profile->scans) && !report->has_told_of_scans) {
		fputc('\n', report->out);
		ht_print_scans(report);
	}

	if (report->notes.count)
		fputc('\n', report->out);
	ht_for_each (note, &report->notes)
		ht_print_message(report, HT_INK_HEADING, "note", *note);
	return NULL;
}

const struct ht_format ht_text_format = {
	.name = "text",
	.file_names = "*.txt *.text *.log",
	.write = write_text,
	.shows_notes = true,
};
