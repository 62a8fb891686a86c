/* Massif's format, for ms_print and massif-visualizer. Its trees run from sites to callers. */
#include <inttypes.h>

#include "analyzer/profile/names.h"
#include "analyzer/report/format.h"

enum {
	MAX_DEPTH = 200 /* Massif's own limit. Each level is indented by one more space. */
};

struct massif_writer {
	struct ht_report *report;
	unsigned snapshots;
	double threshold;
};

/* ms_print takes the rest of a line after `#` for a comment. */
static void print_without_hashes(FILE *out, const char *text)
{
	for (; *text; text++)
		fputc(*text == '#' ? '_' : *text, out);
}

static void print_row(void *context, const struct ht_row *row)
{
	const struct massif_writer *writer = context;
	FILE *out = writer->report->out;
	const struct ht_span *span = ht_span_at(writer->report->folding, row->span);
	fprintf(out, "%*sn%" PRIu32 ": %" PRId64 " ", (int)row->depth, "", row->children,
		row->costs.of[HT_COST_PEAK]);
	if (!row->depth) {
		fputs(writer->report->profile->counts_pages
			      ? "(page allocation syscalls) mmap/mremap/brk, --alloc-fns, etc.\n"
			      : "(heap allocation functions) malloc/new/new[], --alloc-fns, etc.\n",
		      out);
		return;
	}
	if (row->pooled) {
		fprintf(out, "in %" PRIu32 " %s below massif's threshold (%.2f%%)\n", row->pooled,
			row->pooled == 1 ? "place," : "places, all", writer->threshold);
		return;
	}
	/* A span stands for many addresses. */
	fputs("0x0: ", out);
	print_without_hashes(out, span->name);
	if (*span->file || *span->module) {
		fputs(*span->file ? " (" : " (in ", out);
		print_without_hashes(out, *span->file ? ht_base_name(span->file) : span->module);
		if (*span->file)
			fprintf(out, "%s:%" PRIu32, ht_span_mark(span), span->line);
		fputc(')', out);
	}
	fputc('\n', out);
}

/* live has the bytes of each stack. */
static void print_snapshot(struct massif_writer *writer, int64_t ms, const int64_t *live,
			   const char *detail)
{
	struct ht_report *report = writer->report;
	const struct ht_stacks *all = &report->profile->stacks;
	bool has_tree = strcmp(detail, "empty") != 0;
	struct ht_stacks stacks = { 0 };
	int64_t bytes = 0;
	for (size_t i = 0; i < all->count; i++) {
		bytes += live[i];
		if (live[i] && has_tree)
			ht_push(&stacks, (struct ht_stack){ .costs.of[HT_COST_PEAK] = live[i],
							    .trace = all->items[i].trace });
	}
	fprintf(report->out,
		"#-----------\nsnapshot=%u\n#-----------\ntime=%" PRId64 "\nmem_heap_B=%" PRId64
		"\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
		writer->snapshots++, ms, bytes, detail);
	if (!has_tree)
		return;
	struct ht_pruning pruning =
		ht_pruning_by_share(&stacks, 1u << HT_COST_PEAK, writer->threshold, HT_COST_PEAK);
	pruning.depth = report->options->depth ? report->options->depth : MAX_DEPTH;
	struct ht_tree tree;
	ht_tree_init_bottom_up(&tree, report->folding, &stacks, &pruning);
	ht_tree_walk(&tree, &pruning, print_row, writer);
	ht_tree_deinit(&tree);
	free(stacks.items);
}

static void print_cost(struct massif_writer *writer, int64_t ms, enum ht_cost cost,
		       const char *detail)
{
	const struct ht_stacks *stacks = &writer->report->profile->stacks;
	HT_AUTO_FREE int64_t *live = ht_new(int64_t, stacks->count);
	for (size_t i = 0; i < stacks->count; i++)
		live[i] = ht_stack_cost(stacks, &stacks->items[i], cost);
	print_snapshot(writer, ms, live, detail);
}

static void print_header(const struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	fputs("desc: heaptrace", report->out);
	ht_for_each (line, &profile->scope) {
		fputs("; ", report->out);
		print_without_hashes(report->out, *line);
	}
	fputs(profile->is_complete ? "\ncmd: " : "; incomplete recording\ncmd: ", report->out);
	print_without_hashes(report->out, profile->command
						  ? ht_profile_string(profile, profile->command)
						  : report->source);
	fputs("\ntime_unit: ms\n", report->out);
}

static struct ht_error *write_massif(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	const struct ht_report_options *options = report->options;
	struct massif_writer writer = { .report = report,
					.threshold = options->threshold < 0
							     ? options->massif_threshold
							     : options->threshold };
	HT_AUTO_FREE int64_t *live = ht_new(int64_t, profile->stacks.count);
	print_header(report);
	print_snapshot(&writer, 0, live, "empty");

	size_t count = profile->timeline.moments.count;
	if (!count) {
		/* Merged recordings have no common time. */
		print_cost(&writer, profile->totals.runtime_ms / 2, HT_COST_PEAK, "peak");
		print_cost(&writer, profile->totals.runtime_ms, HT_COST_LEAKED, "detailed");
	}
	bool has_peak = false;
	for (size_t i = 0; i < count; i++) {
		const struct ht_moment *moment = &profile->timeline.moments.items[i];
		if (!has_peak && moment->ms >= profile->peak_ms)
			print_cost(&writer, profile->peak_ms, HT_COST_PEAK, "peak");
		has_peak |= moment->ms >= profile->peak_ms;
		ht_moment_apply(moment, live);
		uint32_t every = options->massif_detailed_every;
		bool is_detailed = every && (i + 1 == count || writer.snapshots % every == 0);
		print_snapshot(&writer, moment->ms, live, is_detailed ? "detailed" : "empty");
	}
	return NULL;
}

const struct ht_format ht_massif_format = {
	.name = "massif",
	.file_names = "*.massif *.massif.out massif.out massif.out.*",
	.write = write_massif,
	.moments = 96,
	.refuses_diff = true,
};
