/* The text report: what it is about, its warnings, the chosen views, and its notes. */
#include "analyzer/report/text/terminal.h"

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

static void print_view(struct ht_report *report, bool is_wanted,
		       void (*print)(struct ht_report *report))
{
	if (!is_wanted)
		return;
	fputc('\n', report->out);
	print(report);
}

struct ht_error *ht_write_text(struct ht_report *report)
{
	const struct ht_report_options *options = report->options;
	bool is_summary = !ht_report_has_view(options);
	print_scope(report);
	print_view(report, is_summary, ht_print_totals);
	if (is_summary) {
		ht_print_chart(report);
		ht_print_sites(report);
	}
	print_view(report, options->memory, ht_print_memory);
	print_view(report, options->threads, ht_print_threads);
	print_view(report, options->tree || options->bottom_up, ht_print_tree);
	print_view(report, options->by != HT_BY_NOTHING, ht_print_groups);
	print_view(report, options->growth, ht_print_growth);
	print_view(report, options->histogram, ht_print_histogram);
	print_view(report, options->list_suppressions == HT_YES, ht_print_suppressions);

	if (report->profile->notes.count)
		fputc('\n', report->out);
	ht_for_each (note, &report->profile->notes)
		ht_print_message(report, HT_INK_HEADING, "note", *note);
	return NULL;
}
