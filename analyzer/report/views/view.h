/*
 * A view is one answer that the user can ask for, such as the tree or the table of threads. Its
 * file shows it both as text and as JSON; table.h lists them all.
 */
#pragma once

#include "analyzer/report/json_parts.h"
#include "analyzer/report/terminal.h"

struct ht_view {
	/* A view has either a flag, which the command line gets as --FLAG, or is_chosen. */
	const char *flag;
	const char *help;
	bool (*is_chosen)(const struct ht_report_options *options);

	void (*print)(struct ht_report *report);
	/* Writes its members of the JSON report. */
	void (*write_json)(struct ht_json *json, struct ht_report *report);
	bool is_always_in_json; /* Whether it is chosen or not. */
	bool keeps_summary;	/* In text, it follows the summary instead of replacing it. */

	/* What it needs of the replay. */
	size_t moments;
	bool needs_reading;		 /* A residency reading. */
	const char *needs_one_recording; /* If so, the error for a merge or a diff. */
	const char *refuses_diff;	 /* Likewise for a diff alone. */
};

/* How many rows a table of sites shows in text. */
static inline size_t ht_rows_shown(const struct ht_report *report)
{
	const size_t usual = 30;
	if (report->options->top)
		return report->options->top;
	return report->options->threshold >= 0 ? SIZE_MAX : usual;
}
