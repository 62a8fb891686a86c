#include "analyzer/live/lines.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/param.h>

#include "analyzer/report/terminal.h"

enum {
	FIGURE_WIDTH = 12,
	LEAST_NAME_WIDTH = 24,
	DEEPEST_INDENT = 12
};

static struct ht_figure format_figure(const struct ht_board *board, enum ht_live_order kind,
				      int64_t amount)
{
	struct ht_profile marks = { .sample_bytes = board->is_sampled,
				    .is_diff = kind == HT_LIVE_BY_GROWTH };
	return ht_format_amount(&marks, amount, kind != HT_LIVE_BY_CALLS);
}

static struct ht_figure figure_of(const struct ht_board *board, const struct ht_live_site *site,
				  enum ht_live_order kind)
{
	return format_figure(board, kind, ht_board_figure(board, site, kind));
}

/* Takes over the line. */
static void print_line(struct ht_report *report, struct ht_text *line)
{
	ht_print_fitted(report, HT_INK_PLAIN, 0, ht_text_string(line));
	ht_text_deinit(line);
}

/* A figure that is cut would mislead, so an item is shown whole or not at all. */
static HT_PRINTF(3, 4) void add_item(const struct ht_report *report, struct ht_text *line,
				     const char *format, ...)
{
	char item[128];
	va_list arguments;
	va_start(arguments, format);
	size_t length = (size_t)vsnprintf(item, sizeof(item), format, arguments);
	va_end(arguments);
	const char *gap = line->length ? "  " : "";
	if (!report->style.width || line->length + strlen(gap) + length <= report->style.width)
		ht_text_printf(line, "%s%s", gap, item);
}

static void print_title(struct ht_report *report, const struct ht_board *board, const char *state)
{
	int64_t ms = board->rate_ms.now;
	struct ht_text line = { 0 };
	if (board->wall_ms)
		add_item(report, &line, "%s", ht_format_time_of_day(board->wall_ms + ms).text);
	add_item(report, &line, "%s", state);
	add_item(report, &line, "%s", ht_format_time(ms).text);
	if (board->process.pid)
		add_item(report, &line, "pid %" PRIu64, board->process.pid);
	if (board->part)
		add_item(report, &line, "part %" PRIu64, board->part);
	if (report->style.width && line.length + LEAST_NAME_WIDTH / 2 >= report->style.width) {
		print_line(report, &line);
		return;
	}
	fprintf(report->out, "%s  ", ht_text_string(&line));
	ht_print_fitted(report, HT_INK_PLAIN, line.length + 2, board->command);
	ht_text_deinit(&line);
}

void ht_print_live_totals(struct ht_report *report, const struct ht_board *board, const char *state)
{
	print_title(report, board, state);
	struct ht_text line = { 0 };
	add_item(report, &line, "heap %s%s", figure_of(board, &board->total, HT_LIVE_BY_BYTES).text,
		 board->is_attached ? " since the attach" : "");
	if (board->rss_bytes)
		add_item(report, &line, "RSS %s", ht_format_bytes(board->rss_bytes).text);
	add_item(report, &line, "calls %s/s",
		 figure_of(board, &board->total, HT_LIVE_BY_CALLS).text);
	if (ht_sliding_change(board->growth_ms))
		add_item(report, &line, "growth %s in %s",
			 figure_of(board, &board->total, HT_LIVE_BY_GROWTH).text,
			 ht_format_time(ht_sliding_change(board->growth_ms)).text);
	print_line(report, &line);
	if (!board->warning)
		return;
	if (board->warning_count > 1)
		ht_text_printf(&line, "warning %zu of %zu: %s", board->warning_count,
			       board->warning_count, board->warning);
	else
		ht_text_printf(&line, "warning: %s", board->warning);
	print_line(report, &line);
}

/* In a narrow terminal the later figures give way to the name, except the one at `chief`. */
static void print_row(struct ht_report *report, const struct ht_figure *figures, size_t count,
		      size_t chief, size_t indent, const char *name)
{
	size_t column = 0;
	for (size_t i = 0; i < count; i++) {
		size_t needed = (i < chief ? 2 : 1) * FIGURE_WIDTH + LEAST_NAME_WIDTH;
		if (i == chief || !report->style.width || column + needed <= report->style.width)
			column += (size_t)fprintf(report->out, "%*s ", FIGURE_WIDTH - 1,
						  figures[i].text);
	}
	fprintf(report->out, " %*s", (int)indent, "");
	ht_print_fitted(report, HT_INK_PLAIN, column + 1 + indent, name);
}

void ht_print_live_headings(struct ht_report *report, enum ht_live_order order, const char *title)
{
	static const struct ht_figure headings[] = { { "live" }, { "growth" }, { "calls/s" } };
	print_row(report, headings, HT_COUNT(headings), order, 0, title);
}

void ht_print_live_site(struct ht_report *report, const struct ht_board *board,
			enum ht_live_order order, uint32_t number)
{
	const struct ht_live_site *site = &board->sites.items[number - 1];
	struct ht_figure figures[HT_LIVE_ORDER_COUNT];
	for (enum ht_live_order kind = 0; kind < HT_LIVE_ORDER_COUNT; kind++)
		figures[kind] = figure_of(board, site, kind);
	print_row(report, figures, HT_COUNT(figures), order, 0, site->label);
}

void ht_print_growing_sites(struct ht_report *report, const struct ht_board *board, size_t most)
{
	size_t count;
	HT_AUTO_FREE uint32_t *ranked = ht_board_rank(board, HT_LIVE_BY_GROWTH, &count);
	for (size_t i = 0; i < MIN(count, most); i++) {
		if (ht_sliding_change(board->sites.items[ranked[i] - 1].bytes) <= 0)
			break;
		if (!i)
			ht_print_live_headings(report, HT_LIVE_BY_GROWTH, "growing sites");
		ht_print_live_site(report, board, HT_LIVE_BY_GROWTH, ranked[i]);
	}
}

void ht_print_caller_headings(struct ht_report *report, const struct ht_board *board)
{
	const struct ht_figure headings[] = { { "live" }, { "calls" } };
	print_row(report, headings, HT_COUNT(headings), 0, 0,
		  board->part > 1 ? "callers, with the calls in this part" : "callers");
}

void ht_print_live_caller(struct ht_report *report, const struct ht_board *board, size_t index)
{
	const struct ht_live_caller *caller = &board->callers.items[index];
	const struct ht_figure figures[] = { format_figure(board, HT_LIVE_BY_BYTES, caller->bytes),
					     format_figure(board, HT_LIVE_BY_CALLS,
							   caller->calls) };
	print_row(report, figures, HT_COUNT(figures), 0, MIN(caller->depth, DEEPEST_INDENT),
		  caller->label);
}

const char *ht_live_order_title(enum ht_live_order order)
{
	static const char *const titles[] = { [HT_LIVE_BY_BYTES] = "top sites by live bytes",
					      [HT_LIVE_BY_GROWTH] = "top sites by growth",
					      [HT_LIVE_BY_CALLS] = "top sites by calls" };
	return titles[order];
}
