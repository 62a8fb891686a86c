/* The view of each thread's stack, heap and origin. */
#include <sys/param.h>

#include "analyzer/report/views/view.h"

enum {
	THREADS_SHOWN = 40,
	CREATION_INDENT = 7,
	CREATION_CALLERS = 2,
	CREATION_FRAMES = 32 /* In JSON. */
};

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
	if (report->profile->is_diff && thread->file >= report->profile->file_count)
		ht_print(report, HT_INK_FAINT, ", only in the base");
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

static void print_threads(struct ht_report *report)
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

static void write_thread_life(struct ht_json *json, struct ht_report *report,
			      const struct ht_thread *thread)
{
	ht_json_integer_or_null(json, "stack_size_bytes", thread->stack_size, thread->stack_size);
	ht_json_integer_or_null(json, "stack_used_bytes", thread->stack_used, thread->stack_used);
	ht_json_string(json, "stack_used_bound",
		       thread->stack_used ? ht_bound_word(thread->stack_bound) : NULL);
	ht_json_integer(json, "start_ms", thread->start_ms);
	ht_json_integer_or_null(json, "end_ms", thread->end_ms, thread->end_ms >= 0);
	ht_json_integer_or_null(json, "creator", thread->creator, thread->creator);
	ht_json_open(json, "created_in", '[');
	struct ht_ascent ascent = { thread->creation_trace, 0 };
	for (uint32_t count = 0, span;
	     count < CREATION_FRAMES && (span = ht_ascend(report->folding, &ascent)); count++) {
		ht_json_open(json, NULL, '{');
		ht_json_span(json, report, span);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

static void write_threads(struct ht_json *json, struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	ht_json_open(json, "threads", '[');
	for (size_t i = 0; profile->has_threads && i < profile->threads.count; i++) {
		const struct ht_thread *thread = &profile->threads.items[i];
		ht_json_open(json, NULL, '{');
		ht_json_integer(json, "number", thread->number);
		ht_json_integer(json, "tid", thread->tid);
		ht_json_string(json, "name", ht_profile_string(profile, thread->name));
		ht_json_integer(json, "recording", thread->file);
		ht_json_costs(json, &thread->costs, false);
		write_thread_life(json, report, thread);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

const struct ht_view ht_threads_view = {
	.flag = "threads",
	.help = "each thread's stack, heap and origin",
	.print = print_threads,
	.write_json = write_threads,
	.is_always_in_json = true,
};
