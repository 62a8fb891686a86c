/* The view of the span tree, top-down or bottom-up. */
#include <sys/param.h>

#include "analyzer/report/views/view.h"

enum {
	/* Deeper levels show only their last guides, after the number of the others. */
	MAX_GUIDES = 40,
	NAME_ROOM = 24
};

struct tree_printer {
	struct ht_report *report;
	struct ht_columns columns;
	size_t most_guides;
	HT_ARRAY(uint32_t)
	guides_at_depth;	  /* How many are open below the last row of each depth. */
	HT_ARRAY(bool) continues; /* For each open guide: whether a sibling is still to come. */
};

/* Returns the column reached. */
static size_t print_guides(struct tree_printer *printer, bool starts_branch)
{
	size_t count = printer->continues.count;
	size_t first = count > printer->most_guides ? count - printer->most_guides + 2 : 0;
	if (first)
		ht_print(printer->report, HT_INK_FAINT, "+%-3zu", first);
	for (size_t i = first; i < count; i++)
		ht_print_guide(printer->report, starts_branch && i + 1 == count,
			       printer->continues.items[i]);
	return printer->columns.total_width + 2 * MIN(count, printer->most_guides);
}

static void print_row(void *context, const struct ht_row *row)
{
	struct tree_printer *printer = context;
	struct ht_report *report = printer->report;
	printer->guides_at_depth.count = row->depth;
	printer->continues.count = row->depth ? *ht_last(&printer->guides_at_depth) : 0;
	bool starts_branch = !row->is_only_child || row->pooled;
	if (starts_branch)
		ht_push(&printer->continues, !row->is_last_child);
	ht_push(&printer->guides_at_depth, (uint32_t)printer->continues.count);

	ht_print_costs(report, row->pooled ? HT_INK_FAINT : HT_INK_PLAIN, &printer->columns,
		       &row->costs);
	size_t column = print_guides(printer, starts_branch);
	if (row->pooled) {
		bool is_too_deep = report->options->depth && row->depth > report->options->depth;
		ht_print(report, HT_INK_FAINT, "[%s %s]\n", ht_format_count(row->pooled).text,
			 is_too_deep ? "deeper" : "smaller");
		return;
	}
	bool is_runtime = ht_span_at(report->folding, row->span)->flags & HT_SPAN_IS_RUNTIME;
	ht_print_span(report, is_runtime ? HT_INK_FAINT : HT_INK_PLAIN, column, row->span);
	ht_report_check_name(report, row->span, &row->costs);

	/* A leaf's costs are all its own, so only a row with children needs this line. */
	if (row->children && !ht_costs_are_zero(&row->self)) {
		ht_print_costs(report, HT_INK_FAINT, &printer->columns, &row->self);
		print_guides(printer, false);
		ht_print(report, HT_INK_FAINT, "(self)\n");
	}
}

static void print_tree(struct ht_report *report)
{
	struct ht_pruning pruning = ht_report_pruning(report, 1);
	pruning.keeps_chains = true;
	struct ht_tree tree;
	ht_report_tree(report, &pruning, &tree);
	struct tree_printer printer = { .report = report, .most_guides = MAX_GUIDES };
	printer.columns = ht_print_column_headings(report, report->options->bottom_up
								   ? "site, then its callers"
								   : "caller, then its callees");
	size_t taken = printer.columns.total_width + NAME_ROOM;
	if (report->style.width)
		printer.most_guides =
			MIN(MAX_GUIDES, MAX((MAX(report->style.width, taken) - taken) / 2, 3));
	ht_tree_walk(&tree, &pruning, print_row, &printer);
	free(printer.guides_at_depth.items);
	free(printer.continues.items);
	ht_tree_deinit(&tree);
}

struct json_rows {
	struct ht_json *json;
	const struct ht_report *report;
	HT_ARRAY(int64_t) ancestors; /* The position in the list of the last row of each depth. */
	int64_t count;
};

static void write_row(void *context, const struct ht_row *row)
{
	struct json_rows *rows = context;
	struct ht_json *json = rows->json;
	const struct ht_report *report = rows->report;
	rows->ancestors.count = row->depth;
	ht_json_open(json, NULL, '{');
	if (row->depth)
		ht_json_integer(json, "parent", *ht_last(&rows->ancestors));
	else
		ht_json_string(json, "parent", NULL);
	ht_push(&rows->ancestors, rows->count++);
	ht_json_integer(json, "depth", row->depth);
	ht_json_string(json, "kind",
		       ht_span_kind_names[ht_span_at(report->folding, row->span)->kind]);
	ht_json_span(json, report, row->span);
	ht_json_costs(json, &row->costs, ht_has_scan(&report->profile->scans));
	ht_json_open(json, "self", '{');
	ht_json_costs(json, &row->self, ht_has_scan(&report->profile->scans));
	ht_json_close(json, '}');
	ht_json_close(json, '}');
}

/* A flat list, because parsers refuse to nest as deeply as stacks do. */
static void write_tree(struct ht_json *json, struct ht_report *report)
{
	struct ht_pruning pruning = ht_report_pruning(report, 1);
	struct json_rows rows = { .json = json, .report = report };
	struct ht_tree tree;
	ht_report_tree(report, &pruning, &tree);
	ht_json_open(json, "tree", '[');
	ht_tree_walk(&tree, &pruning, write_row, &rows);
	ht_json_close(json, ']');
	ht_tree_deinit(&tree);
	free(rows.ancestors.items);
}

static bool is_chosen(const struct ht_report_options *options)
{
	return options->tree || options->bottom_up;
}

const struct ht_view ht_tree_view = {
	.is_chosen = is_chosen,
	.print = print_tree,
	.write_json = write_tree,
	.is_always_in_json = true,
};
