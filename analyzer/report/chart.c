#include "analyzer/report/chart.h"

#include <sys/param.h>

enum {
	ROWS = 5,
	MOST_COLUMNS = 60,
	FEWEST_COLUMNS = 30,
	MARGIN = 13,
	TICK_MS = 15 /* How far back a point's highest heap can lie. */
};

struct chart_column {
	int64_t heap;
	int64_t rss;
};

static int64_t fill_columns(const struct ht_timeline *timeline, struct chart_column *columns,
			    size_t count)
{
	const struct ht_point *point = timeline->points.items, *last = ht_last(&timeline->points);
	double start = point->ms <= 2 * (int64_t)TICK_MS ? 0 : (double)point->ms;
	struct chart_column held = { 0 };
	int64_t highest = 0;
	for (size_t i = 0; i < count; i++) {
		double end = start + ((double)last->ms - start) * (double)(i + 1) / (double)count;
		struct chart_column column = { 0 };
		bool has_point = false;
		for (; point <= last && ((double)point->ms <= end || i + 1 == count); point++) {
			column = (struct chart_column){ MAX(column.heap, point->max_heap_bytes),
							MAX(column.rss, point->rss_bytes) };
			held = (struct chart_column){ point->heap_bytes, point->rss_bytes };
			has_point = true;
		}
		if (!has_point && point <= last && (double)point->ms - end < TICK_MS)
			column = (struct chart_column){ point->max_heap_bytes, point->rss_bytes };
		else if (!has_point)
			column = held;
		columns[i] = column;
		highest = MAX(highest, MAX(column.heap, column.rss));
	}
	return highest;
}

void ht_print_chart(struct ht_report *report, const struct ht_timeline *timeline,
		    const char *measure)
{
	unsigned width = report->style.width ? report->style.width : MARGIN + MOST_COLUMNS;
	if (timeline->points.count < 2 || width < MARGIN + FEWEST_COLUMNS)
		return;
	size_t count = MIN(width - MARGIN, MOST_COLUMNS);
	struct chart_column columns[MOST_COLUMNS];
	int64_t highest = fill_columns(timeline, columns, count);
	if (!highest)
		return;

	/* By state: empty, heap only (its pages are untouched), resident set only, and both. */
	static const char *const marks[2][4] = { { " ", "+", ".", "#" }, { " ", "▒", "░", "█" } };
	const char *const *mark = marks[report->style.unicode];
	bool has_rss = false, has_untouched = false;
	ht_for_each (point, &timeline->points)
		has_rss |= point->rss_bytes != 0;
	fputc('\n', report->out);
	for (int row = ROWS; row > 0; row--) {
		double level = (double)highest * (row - 0.5) / ROWS;
		struct ht_text line = { 0 };
		size_t length = 0;
		for (size_t i = 0; i < count; i++) {
			bool in_heap = (double)columns[i].heap >= level;
			int state =
				in_heap + 2 * (has_rss ? (double)columns[i].rss >= level : in_heap);
			has_untouched |= state == 1;
			ht_text_printf(&line, "%s", mark[state]);
			length = state ? line.length : length;
		}
		ht_print(report, HT_INK_FAINT, "%*s |", MARGIN - 2,
			 row == ROWS ? ht_format_bytes(highest).text
			 : row == 1  ? "0"
				     : "");
		ht_print(report, HT_INK_PLACE, "%.*s", (int)length, ht_text_string(&line));
		fputc('\n', report->out);
		ht_text_deinit(&line);
	}

	int64_t first_ms = timeline->points.items[0].ms;
	struct ht_text legend = { 0 };
	ht_text_printf(&legend, "%s to %s:  %s %s",
		       first_ms <= 2 * (int64_t)TICK_MS ? "0" : ht_format_time(first_ms).text,
		       ht_format_time(ht_last(&timeline->points)->ms).text, mark[3], measure);
	if (has_rss)
		ht_text_printf(&legend, "  %s RSS", mark[2]);
	if (has_untouched)
		ht_text_printf(&legend, "  %s %s above RSS", mark[1], measure);
	fprintf(report->out, "%*s", MARGIN, "");
	ht_print_fitted(report, HT_INK_FAINT, MARGIN, ht_text_string(&legend));
	ht_text_deinit(&legend);
}
