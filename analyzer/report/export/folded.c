/* Folded stacks, the input of flame graph tools: `outermost;...;innermost COST`. */
#include <inttypes.h>

#include "analyzer/profile/names.h"
#include "analyzer/report/format.h"

struct folded_printer {
	const struct ht_report *report;
	struct ht_text line;
	HT_ARRAY(size_t) lengths; /* Of the line, after the last row of each depth. */
};

static void append_frame(struct folded_printer *printer, const struct ht_span *span)
{
	struct ht_text *line = &printer->line;
	ht_text_append(line, ";", line->length != 0);
	size_t start = line->length;
	ht_text_append(line, span->name, strlen(span->name));
	if (*span->file)
		ht_text_printf(line, " (%s%s:%" PRIu32 ")", ht_base_name(span->file),
			       ht_span_mark(span), span->line);
	ht_must(!line->failed);
	/* Rust has a semicolon in `[u8; 4]`. */
	for (char *at = line->bytes + start; (at = strchr(at, ';'));)
		*at = ',';
}

static void print_row(void *context, const struct ht_row *row)
{
	struct folded_printer *printer = context;
	printer->lengths.count = row->depth;
	printer->line.length = row->depth ? *ht_last(&printer->lengths) : 0;
	if (row->depth)
		append_frame(printer, ht_span_at(printer->report->folding, row->span));
	ht_push(&printer->lengths, printer->line.length);
	int64_t cost = row->self.of[printer->report->options->cost];
	if (cost) {
		fwrite(printer->line.bytes, 1, printer->line.length, printer->report->out);
		fprintf(printer->report->out, " %" PRId64 "\n", cost);
	}
}

static size_t frame_bytes(const struct ht_span *span)
{
	size_t place = *span->file ? strlen(ht_base_name(span->file)) + strlen(" (:12345)") : 0;
	return strlen(span->name) + place + 1;
}

static struct ht_error *write_folded(struct ht_report *report)
{
	const struct ht_report_options *options = report->options;
	/* A bottom-up tree is too large to build whole, so by default it stops at a small share. */
	double percent = options->threshold >= 0 ? options->threshold
			 : options->bottom_up	 ? 0.01
						 : 0;
	struct ht_pruning pruning = ht_pruning_by_share(
		&report->profile->stacks, 1u << options->cost, percent, options->cost);
	pruning.depth = options->depth;
	struct ht_tree tree;
	ht_report_tree(report, &pruning, &tree);
	if (!options->with_lines)
		ht_tree_merge_lines(&tree);
	struct folded_printer printer = { .report = report };
	if (!options->bottom_up)
		pruning = ht_report_export_pruning(report, &tree, 1u << options->cost, frame_bytes);
	ht_tree_walk(&tree, &pruning, print_row, &printer);
	ht_text_deinit(&printer.line);
	free(printer.lengths.items);
	ht_tree_deinit(&tree);
	return NULL;
}

const struct ht_format ht_folded_format = {
	.name = "folded",
	.file_names = "*.folded *.collapsed *.stacks",
	.write = write_folded,
};
