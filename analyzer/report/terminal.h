/* Writes text in a report's style: coloured and fitted to a terminal, plain and whole elsewhere. */
#pragma once

#include "analyzer/report/report.h"
#include "analyzer/report/units.h"

enum ht_ink {
	HT_INK_PLAIN,
	HT_INK_HEADING,
	HT_INK_FAINT,
	HT_INK_PLACE,
	HT_INK_WARNING,
};

/* The style of a stream, from isatty, NO_COLOR, TERM and the locale's variables. */
struct ht_style ht_style_of(FILE *stream);

void ht_print(const struct ht_report *report, enum ht_ink ink, const char *format, ...)
	HT_PRINTF(3, 4);
/* Prints text that starts at `column`, and ends the line. Too long a text loses its middle. */
void ht_print_fitted(const struct ht_report *report, enum ht_ink ink, size_t column,
		     const char *text);
/* The same for a span's name and its file and line. */
void ht_print_span(const struct ht_report *report, enum ht_ink ink, size_t column, uint32_t span);
/* Appends a span's name and place, in a form that is short enough for a sentence. */
void ht_append_span(const struct ht_report *report, uint32_t span, struct ht_text *out);
/* Prints the lines below a site that has this amount. The site's name begins at `column`. */
void ht_print_context(const struct ht_report *report, const struct ht_site_context *context,
		      int64_t amount, bool is_bytes, size_t column);
/* Prints "label: text" as a paragraph. */
void ht_print_message(const struct ht_report *report, enum ht_ink ink, const char *label,
		      const char *text);
/* Prints two columns of a tree's lines. The line continues if a sibling is still to come. */
void ht_print_guide(const struct ht_report *report, bool starts_branch, bool continues);

/* The columns of trees and tables, each as wide as the largest of `costs` needs. */
struct ht_columns {
	int widths[HT_COST_COUNT]; /* 0 for a cost that is not shown. */
	size_t total_width;
};

/* Prints the headings and then `title`, as a line. */
struct ht_columns ht_print_column_headings(const struct ht_report *report, const char *title);
void ht_print_costs(const struct ht_report *report, enum ht_ink ink,
		    const struct ht_columns *columns, const struct ht_costs *costs);
