/* The views of all memory and of threads, as text. */
#include <sys/param.h>

#include "analyzer/report/text/terminal.h"
#include "analyzer/views/memory_table.h"

enum {
	FIGURE_WIDTH = 10,
	FIGURES_WIDTH = 3 * (FIGURE_WIDTH + 1) + 1,
	PARTS_SHOWN = 5,
	THREADS_SHOWN = 40,
	CREATION_INDENT = 7,
	CREATION_CALLERS = 2
};

static void print_footprint(struct ht_report *report, enum ht_ink ink,
			    struct ht_footprint footprint)
{
	const int64_t figures[] = { footprint.reserved, footprint.accessible, footprint.resident };
	for (size_t i = 0; i < HT_COUNT(figures); i++)
		ht_print(report, ink, "%*s ", FIGURE_WIDTH,
			 figures[i] ? ht_format_bytes(figures[i]).text : "0");
	fputc(' ', report->out);
}

void ht_print_memory(struct ht_report *report)
{
	const struct ht_memory *memory = &report->profile->memory;
	struct ht_memory_table table;
	ht_memory_table_init(&table, report->folding,
			     report->options->top ? report->options->top : PARTS_SHOWN);
	ht_print(report, HT_INK_HEADING, "Memory at %s: %s\n",
		 ht_format_time(memory->sample.ms).text,
		 memory->is_at_time ? "the sample nearest to the time asked for"
				    : "the peak of the resident set");
	ht_print(report, HT_INK_HEADING, "%*s %*s %*s\n", FIGURE_WIDTH, "reserved", FIGURE_WIDTH,
		 "accessible", FIGURE_WIDTH, "resident");
	ht_for_each (row, &table.rows) {
		enum ht_ink ink = row->is_part ? HT_INK_FAINT : HT_INK_PLAIN;
		size_t column = FIGURES_WIDTH + (row->is_part ? 2 : 0);
		print_footprint(report, ink, row->footprint);
		fputs(row->is_part ? "  " : "", report->out);
		if (row->span)
			ht_print_span(report, ink, column, row->span);
		else
			ht_print_fitted(report, ink, column, row->label);
	}
	print_footprint(report, HT_INK_HEADING, table.total);
	ht_print_fitted(report, HT_INK_HEADING, FIGURES_WIDTH, "total, as the kernel counts");
	if (table.findings.count)
		fputc('\n', report->out);
	ht_for_each (finding, &table.findings)
		ht_print_message(report, HT_INK_HEADING, "finding", *finding);
	ht_memory_table_deinit(&table);
}

static struct ht_figure format_stack_used(const struct ht_thread *thread)
{
	static const char *const prefixes[] = { [HT_BOUND_ABOUT] = "about ",
						[HT_BOUND_EXACT] = "",
						[HT_BOUND_AT_LEAST] = "at least ",
						[HT_BOUND_AT_MOST] = "at most " };
	struct ht_figure figure = { "?" };
	if (thread->stack_used)
		snprintf(figure.text, sizeof(figure.text), "%s%.20s", prefixes[thread->stack_bound],
			 ht_format_bytes(thread->stack_used).text);
	return figure;
}

static void print_origin(struct ht_report *report, const struct ht_thread *thread)
{
	ht_print(report, HT_INK_FAINT, "%*sid %u, ran from %s to %s", CREATION_INDENT, "",
		 thread->tid, ht_format_time(thread->start_ms).text,
		 thread->end_ms < 0 ? "the end" : ht_format_time(thread->end_ms).text);
	if (thread->creator)
		ht_print(report, HT_INK_FAINT, ", created by thread %u", thread->creator);
	fputc('\n', report->out);
	if (!thread->creation_trace)
		return;
	struct ht_ascent ascent;
	uint32_t span = ht_folding_site(report->folding, thread->creation_trace, &ascent);
	uint32_t most = report->options->depth ? report->options->depth : CREATION_CALLERS;
	for (uint32_t i = 0; span && i < most;
	     i++, span = ht_ascend_to_own_code(report->folding, &ascent)) {
		ht_print(report, HT_INK_FAINT, "%*s%s", CREATION_INDENT, "", i ? "from " : "  in ");
		ht_print_span(report, HT_INK_FAINT, CREATION_INDENT + strlen("from "), span);
	}
}

static void print_thread(struct ht_report *report, const struct ht_thread *thread, int name_width)
{
	static const enum ht_cost costs[] = { HT_COST_PEAK, HT_COST_ALLOCATIONS, HT_COST_LEAKED };
	const struct ht_profile *profile = report->profile;
	const char *size = thread->number == 1 && thread->stack_used ? "unlimited" : "?";
	ht_print(report, HT_INK_HEADING, "%6u %-*.*s", thread->number, name_width, 4 * name_width,
		 ht_profile_string(profile, thread->name));
	ht_print(report, HT_INK_PLAIN, " %9s %16s",
		 thread->stack_size ? ht_format_bytes(thread->stack_size).text : size,
		 format_stack_used(thread).text);
	for (size_t i = 0; i < HT_COUNT(costs); i++)
		ht_print(report, HT_INK_PLAIN, " %*s", 9 + (i == 1),
			 ht_format_cost(profile, costs[i], thread->costs.of[costs[i]]).text);
	fputc('\n', report->out);
	print_origin(report, thread);
}

static int heaviest_first(const void *a, const void *b, void *cost)
{
	const struct ht_thread *first = *(const struct ht_thread *const *)a;
	const struct ht_thread *second = *(const struct ht_thread *const *)b;
	enum ht_cost by = *(const enum ht_cost *)cost;
	int order = ht_compare(llabs(second->costs.of[by]) + second->stack_used,
			       llabs(first->costs.of[by]) + first->stack_used);
	return order ? order : ht_compare(first, second);
}

void ht_print_threads(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	enum ht_cost cost = report->options->cost;
	size_t most = report->options->top ? report->options->top : THREADS_SHOWN;
	HT_ARRAY(const struct ht_thread *) threads = { 0 };
	ht_for_each (thread, &profile->threads)
		ht_push(&threads, thread);
	if (threads.count > most)
		ht_sort(&threads, heaviest_first, &cost);

	const int name_width = 15;
	ht_print(report, HT_INK_HEADING, "thread %-*s %9s %16s %9s %10s %9s\n", name_width, "name",
		 "stack", "stack used", ht_cost_label(profile, HT_COST_PEAK),
		 ht_cost_label(profile, HT_COST_ALLOCATIONS),
		 ht_cost_label(profile, HT_COST_LEAKED));
	for (size_t i = 0; i < MIN(threads.count, most); i++)
		print_thread(report, threads.items[i], name_width);
	if (threads.count > most)
		ht_print(report, HT_INK_FAINT, "[%s lighter threads; --top=N shows more]\n",
			 ht_format_count((int64_t)(threads.count - most)).text);
	free(threads.items);
}
