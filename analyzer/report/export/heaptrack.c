/* heaptrack_print's outputs, for the scripts that parse them. */
#include <inttypes.h>
#include <sys/param.h>

#include "analyzer/profile/names.h"
#include "analyzer/report/export/backtrace.h"
#include "analyzer/report/export/heaptrack.h"
#include "analyzer/report/units.h"
#include "analyzer/views/histogram.h"

enum {
	ENTRIES_SHOWN = 10,
	WHOLE_STACK = INT32_MAX
};

/* A backtrace, or those that allocate at one place. */
struct backtrace_entry {
	struct ht_costs costs;
	uint32_t trace; /* Of one of them. */
};

struct backtrace_entries {
	struct backtrace_entry *items;
	size_t count;
	size_t capacity;
};

struct heaptrack_printer {
	struct ht_report *report;
	FILE *out;
	struct ht_backtrace backtrace;
	bool is_merged;
	struct backtrace_entries entries;
	uint32_t *entry_of_stack;
};

static struct ht_figure format_bytes(int64_t bytes, const char *suffix)
{
	struct ht_figure figure;
	double size = (double)bytes;
	const char *unit = "BKMGT";
	for (; (size > 1000 || size < -1000) && unit[1]; unit++)
		size /= 1000;
	if (*unit == 'B')
		snprintf(figure.text, sizeof(figure.text), "%" PRId64 "B", bytes);
	else
		snprintf(figure.text, sizeof(figure.text), "%.2f%c%s", size, *unit, suffix);
	return figure;
}

static void print_name(struct heaptrack_printer *printer, const struct ht_backtrace_frame *frame,
		       bool is_folded)
{
	const char *name = ht_backtrace_name(&printer->backtrace, frame);
	if (!*name)
		fprintf(printer->out, "0x%" PRIx64, frame->ip->address);
	for (; *name; name++)
		fputc_unlocked(is_folded && *name == ';' ? ',' : *name, printer->out);
}

/* The index after the frames that share an address with frame `first`. */
static size_t end_of_address(const struct ht_backtrace *backtrace, size_t first)
{
	const struct ht_backtrace_frame *frames = backtrace->frames.items;
	size_t end = first + 1;
	while (end < backtrace->frames.count && frames[end].ip &&
	       frames[end].ip == frames[first].ip && frames[end].frame > frames[end - 1].frame)
		end++;
	return end;
}

static const char *mark_of(const struct ht_frame *frame)
{
	return frame->is_inferred ? HT_INFERRED_MARK : "";
}

/* Returns the index of the next address's first frame. */
static size_t print_address(struct heaptrack_printer *printer, size_t first, int indent)
{
	const struct ht_profile *profile = printer->report->profile;
	const struct ht_backtrace_frame *frames = printer->backtrace.frames.items;
	size_t end = end_of_address(&printer->backtrace, first);
	for (size_t at = first; at < end; at++) {
		const struct ht_frame *frame = frames[at].frame;
		fprintf(printer->out, "%*s", indent, "");
		print_name(printer, &frames[at], false);
		fputc('\n', printer->out);
		if (frame && (frame->file || at > first))
			fprintf(printer->out, "%*s  at %s%s:%" PRIu32 "\n", indent, "",
				ht_profile_string(profile, frame->file), mark_of(frame),
				(uint32_t)frame->line);
		if (frame && at == first)
			fprintf(printer->out, "%*s  in %s\n", indent, "",
				frames[at].ip->module
					? ht_profile_string(profile, frames[at].ip->module)
					: "??");
	}
	return end;
}

static void print_backtrace(struct heaptrack_printer *printer, uint32_t trace, bool skips_first,
			    int indent)
{
	ht_backtrace_read(&printer->backtrace, trace, WHOLE_STACK);
	if (!printer->backtrace.frames.count && !skips_first)
		fprintf(printer->out, "%*s??\n", indent, "");
	size_t at = skips_first ? end_of_address(&printer->backtrace, 0) : 0;
	while (at < printer->backtrace.frames.count)
		at = print_address(printer, at, indent);
}

static void print_heading(const struct heaptrack_printer *printer, enum ht_cost cost,
			  const struct ht_costs *costs, bool is_member)
{
	FILE *out = printer->out;
	int64_t calls = costs->of[HT_COST_ALLOCATIONS];
	int64_t amount = costs->of[cost];
	if (cost == HT_COST_ALLOCATIONS)
		fprintf(out, "%" PRId64 " calls %swith %s peak consumption from", calls,
			is_member ? "" : "to allocation functions ",
			format_bytes(costs->of[HT_COST_PEAK], "").text);
	else if (cost == HT_COST_TEMPORARY)
		fprintf(out,
			"%" PRId64 " temporary allocations of %" PRId64
			" allocations in total (%.2f%%) from",
			amount, calls, calls ? 100.0 * (double)amount / (double)calls : 0);
	else
		fprintf(out, "%s %s over %" PRId64 " calls from", format_bytes(amount, "").text,
			cost == HT_COST_LEAKED ? "leaked"
			: is_member	       ? "consumed"
					       : "peak memory consumed",
			calls);
	fputs(is_member ? ":\n" : "\n", out);
}

static int by_cost(const void *a, const void *b, void *cost)
{
	return ht_costs_order(&(*(const struct backtrace_entry *const *)a)->costs,
			      &(*(const struct backtrace_entry *const *)b)->costs,
			      *(enum ht_cost *)cost);
}

/* Returns the entries with some of the cost, largest first, ended by NULL. */
static const struct backtrace_entry **rank(const struct backtrace_entries *entries,
					   enum ht_cost cost)
{
	const struct backtrace_entry **ranked =
		ht_new(const struct backtrace_entry *, entries->count + 1);
	size_t count = 0;
	ht_for_each (entry, entries)
		if (entry->costs.of[cost])
			ranked[count++] = entry;
	qsort_r(ranked, count, sizeof(*ranked), by_cost, &cost);
	return ranked;
}

static void print_members(struct heaptrack_printer *printer, const struct backtrace_entry *entry,
			  enum ht_cost cost)
{
	const struct ht_stacks *stacks = &printer->report->profile->stacks;
	struct backtrace_entries members = { 0 };
	for (size_t i = 0; i < stacks->count; i++) {
		if (&printer->entries.items[printer->entry_of_stack[i]] != entry)
			continue;
		struct ht_costs costs = ht_stack_costs(stacks, &stacks->items[i]);
		if (!ht_costs_are_zero(&costs))
			ht_push(&members,
				(struct backtrace_entry){ costs, stacks->items[i].trace });
	}
	HT_AUTO_FREE const struct backtrace_entry **ranked = rank(&members, cost);
	size_t most = printer->report->options->backtraces_per_site;
	int64_t rest = entry->costs.of[cost];
	for (size_t i = 0; i < most && ranked[i]; i++) {
		print_heading(printer, cost, &ranked[i]->costs, true);
		print_backtrace(printer, ranked[i]->trace, true, 4);
		rest -= ranked[i]->costs.of[cost];
	}
	if (members.count > most && ht_cost_infos[cost].is_bytes)
		fprintf(printer->out, "  and %s", format_bytes(rest, "").text);
	else if (members.count > most)
		fprintf(printer->out, "  and %" PRId64, rest);
	if (members.count > most)
		fprintf(printer->out, " from %zu other places\n", members.count - most);
	free(members.items);
}

static void print_section(struct heaptrack_printer *printer, enum ht_cost cost, const char *title)
{
	const struct ht_report_options *options = printer->report->options;
	if (options->sections[cost] == HT_NO ||
	    (cost == HT_COST_LEAKED && !options->sections[cost]))
		return;
	fprintf(printer->out, "%s\n", title);
	HT_AUTO_FREE const struct backtrace_entry **ranked = rank(&printer->entries, cost);
	for (size_t i = 0; ranked[i] && i < (options->top ? options->top : ENTRIES_SHOWN); i++) {
		print_heading(printer, cost, &ranked[i]->costs, false);
		if (printer->is_merged) {
			ht_backtrace_read(&printer->backtrace, ranked[i]->trace, WHOLE_STACK);
			if (printer->backtrace.frames.count)
				print_address(printer, 0, 0);
			else
				fputs("0x0\n  in ??\n", printer->out);
			print_members(printer, ranked[i], cost);
		} else {
			print_backtrace(printer, ranked[i]->trace, false, 2);
		}
		fputc('\n', printer->out);
	}
	fputs(printer->is_merged ? "\n" : "\n\n", printer->out);
}

/* Numbers the places from 1. */
static uint32_t place_of(struct heaptrack_printer *printer, uint32_t trace,
			 struct ht_interner *places)
{
	struct {
		struct ht_frame frame;
		uint32_t module;
		uint32_t collapsed;
	} key = { 0 };
	ht_backtrace_read(&printer->backtrace, trace, 1);
	const struct ht_backtrace_frame *first = printer->backtrace.frames.items;
	if (printer->backtrace.frames.count && first->collapsed) {
		key.collapsed = first->collapsed;
	} else if (printer->backtrace.frames.count) {
		key.frame = *first->frame;
		key.module = first->ip->module;
	}
	return ht_intern(places, &key, sizeof(key));
}

static void gather_entries(struct heaptrack_printer *printer)
{
	const struct ht_stacks *stacks = &printer->report->profile->stacks;
	struct ht_interner places = { 0 };
	printer->entry_of_stack = ht_new(uint32_t, stacks->count);
	for (uint32_t i = 0; i < stacks->count; i++) {
		const struct ht_stack *stack = &stacks->items[i];
		uint32_t index =
			printer->is_merged ? place_of(printer, stack->trace, &places) - 1 : i;
		if (index == printer->entries.count)
			ht_push(&printer->entries,
				(struct backtrace_entry){ .trace = stack->trace });
		ht_costs_add_stack(&printer->entries.items[index].costs, stacks, stack);
		printer->entry_of_stack[i] = index;
	}
	ht_interner_deinit(&places);
}

static void print_rate(FILE *out, const char *label, int64_t count, int64_t ms)
{
	double rate = ms ? (double)count * (1000.0 / (double)ms) : 0;
	fprintf(out, "%s: %" PRId64 " (%" PRId64 "/s)\n", label, count,
		(int64_t)MAX(MIN(rate, 1e18), -1e18));
}

static void print_totals(FILE *out, const struct ht_report *report)
{
	const struct ht_totals *totals = &report->profile->totals;
	int64_t ms = totals->runtime_ms -
		     (report->profile->parts.count ? report->profile->parts.items->from_ms : 0);
	fprintf(out, "total runtime: %.2fs.\n", (double)ms / 1000);
	print_rate(out, "calls to allocation functions", totals->costs.of[HT_COST_ALLOCATIONS], ms);
	print_rate(out, "temporary memory allocations", totals->costs.of[HT_COST_TEMPORARY], ms);
	fprintf(out, "peak heap memory consumption: %s\n",
		format_bytes(totals->costs.of[HT_COST_PEAK], "").text);
	fprintf(out, "peak RSS (including heaptrack overhead): %s\n",
		format_bytes(totals->peak_rss_bytes, "").text);
	fprintf(out, "total memory leaked: %s\n",
		format_bytes(totals->costs.of[HT_COST_LEAKED], "").text);
	if (!totals->suppressed_bytes)
		return;
	fprintf(out, "suppressed leaks: %s\n", format_bytes(totals->suppressed_bytes, "").text);
	if (report->options->list_suppressions != HT_YES)
		return;
	fprintf(out, "Suppressions used:\n%16s %16s pattern\n", "matches", "leaked");
	ht_for_each (use, &report->profile->suppressions)
		if (use->stacks)
			fprintf(out, "%16" PRId64 " %16s %s\n", use->stacks,
				format_bytes(use->bytes, "B").text,
				ht_profile_string(report->profile, use->pattern));
}

static struct ht_error *write_heaptrack(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	struct heaptrack_printer printer = { .report = report,
					     .out = report->out,
					     .backtrace.folding = report->folding,
					     .is_merged =
						     report->options->merge_backtraces != HT_NO };
	fprintf(report->out, "reading file \"%s\" - please wait, this might take some time...\n",
		report->source);
	if (profile->command)
		fprintf(report->out, "Debuggee command was: %s\n",
			ht_profile_string(profile, profile->command));
	ht_for_each (line, &profile->scope)
		fprintf(report->out, "showing %s\n", *line);
	fputs("finished reading file, now analyzing data:\n\n", report->out);
	gather_entries(&printer);
	print_section(&printer, HT_COST_ALLOCATIONS, "MOST CALLS TO ALLOCATION FUNCTIONS");
	print_section(&printer, HT_COST_PEAK, "PEAK MEMORY CONSUMERS");
	print_section(&printer, HT_COST_LEAKED, "MEMORY LEAKS");
	print_section(&printer, HT_COST_TEMPORARY, "MOST TEMPORARY ALLOCATIONS");
	print_totals(report->out, report);
	ht_backtrace_deinit(&printer.backtrace);
	free(printer.entries.items);
	free(printer.entry_of_stack);
	return NULL;
}

static struct ht_error *write_backtraces(struct ht_report *report)
{
	struct heaptrack_printer printer = { .report = report,
					     .out = report->out,
					     .backtrace.folding = report->folding };
	ht_for_each (stack, &report->profile->stacks) {
		struct ht_costs costs = ht_stack_costs(&report->profile->stacks, stack);
		if (ht_costs_are_zero(&costs))
			continue;
		ht_backtrace_read(&printer.backtrace, stack->trace, WHOLE_STACK);
		fputs(printer.backtrace.frames.count ? "" : "??", report->out);
		for (size_t i = printer.backtrace.frames.count; i-- > 0;) {
			const struct ht_backtrace_frame *frame = &printer.backtrace.frames.items[i];
			print_name(&printer, frame, true);
			if (frame->frame && frame->frame->file)
				fprintf(report->out, " (%s%s)",
					ht_base_name(ht_profile_string(report->profile,
								       frame->frame->file)),
					mark_of(frame->frame));
			fputc_unlocked(';', report->out);
		}
		fprintf(report->out, " %" PRId64 "\n", costs.of[report->options->flamegraph_cost]);
	}
	ht_backtrace_deinit(&printer.backtrace);
	return NULL;
}

static struct ht_error *write_sizes(struct ht_report *report)
{
	struct ht_size_counts sizes = ht_size_counts_of(report->profile, NULL);
	ht_for_each (size, &sizes)
		fprintf(report->out, "%" PRId64 "\t%" PRId64 "\n", size->size, size->calls);
	free(sizes.items);
	return NULL;
}

const struct ht_format ht_heaptrack_backtraces = { .name = "flame graph",
						   .write = write_backtraces };
const struct ht_format ht_heaptrack_sizes = { .name = "histogram", .write = write_sizes };

const struct ht_format ht_heaptrack_format = {
	.name = "heaptrack",
	.file_names = "",
	.write = write_heaptrack,
};
