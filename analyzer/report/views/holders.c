/* The view of --holders: the roots that keep blocks reachable, and the sites below each. */
#include "analyzer/report/views/holders.h"

#include <inttypes.h>
#include <sys/param.h>

#include "analyzer/report/scan_notes.h"
#include "analyzer/report/views/view.h"

enum {
	FIGURE_WIDTH = 10,
	BLOCKS_WIDTH = 11,
	NAME_COLUMN = 2 * FIGURE_WIDTH + BLOCKS_WIDTH + 9,
	MAX_GUIDES = 10,
	ROOTS_SHOWN = 8,
	ROOTS_SHOWN_SECOND = 4,
	/* Unless an option sets the limits, a section has about this many rows of sites. */
	SITE_ROWS = 18,
	SITE_ROWS_SECOND = 8
};

/* A node is shown if it is no deeper than this, and has this weight. */
struct chain_limits {
	uint32_t depth;
	int64_t least;
};

struct chain_row {
	uint32_t node;
	uint32_t depth;	 /* From 1. */
	uint32_t parent; /* A row, or HT_NO_PARENT. */
	uint32_t forks;	 /* The branches that it is in. As in --tree, an only child starts none. */
	bool starts_branch;
	bool is_last;
};

struct chain_rows {
	struct chain_row *items;
	size_t count;
	size_t capacity;
};

static bool is_shown(const struct ht_chain_node *nodes, uint32_t node, struct chain_limits limits)
{
	/* A root without a symbol says nothing by itself, so each keeps its largest site. */
	const struct ht_chain_node *parent = &nodes[nodes[node].parent];
	return nodes[node].weight >= limits.least ||
	       (!parent->parent && parent->first_child == node);
}

/* It recurses no deeper than a recording's trees go, which is 255 levels. */
static void list_children(const struct ht_chain_node *nodes, struct chain_row above,
			  struct chain_limits limits, struct chain_rows *rows)
{
	if (above.depth >= limits.depth)
		return;
	uint32_t first = nodes[above.node].first_child, left = 0;
	for (uint32_t child = first; child; child = nodes[child].next_sibling)
		left += is_shown(nodes, child, limits);
	struct chain_row row = { .depth = above.depth + 1,
				 .parent = above.depth ? (uint32_t)rows->count - 1 : HT_NO_PARENT,
				 .starts_branch = left > 1 || !above.depth };
	row.forks = above.forks + row.starts_branch;
	for (row.node = first; row.node; row.node = nodes[row.node].next_sibling) {
		if (!is_shown(nodes, row.node, limits))
			continue;
		row.is_last = !--left;
		ht_push(rows, row);
		list_children(nodes, row, limits, rows);
	}
}

/* The caller frees `items`. */
static struct chain_rows list_chain(const struct ht_holder_forest *forest,
				    const struct ht_root *root, struct chain_limits limits)
{
	struct chain_rows rows = { 0 };
	list_children(forest->nodes.items, (struct chain_row){ .node = root->node }, limits, &rows);
	return rows;
}

static struct chain_limits limits_of(const struct ht_report *report, int64_t whole,
				     double default_percent)
{
	const struct ht_report_options *options = report->options;
	double percent = options->threshold >= 0 ? options->threshold : default_percent;
	return (struct chain_limits){ options->depth ? options->depth : UINT32_MAX,
				      (int64_t)((double)whole * percent / 100) };
}

void ht_append_root(const struct ht_report *report, const struct ht_holder_forest *forest,
		    const struct ht_root *root, struct ht_text *out)
{
	const struct ht_holder *holder = root->holder;
	const char *name = ht_profile_string(report->profile, holder->name);
	uint32_t span = forest->nodes.items[root->node].span;
	if (holder->kind == HT_ROOT_STACK || holder->kind == HT_ROOT_TLS) {
		ht_text_printf(out, "%s of ",
			       holder->kind == HT_ROOT_STACK ? "stack" : "thread-local storage");
		if (holder->thread)
			ht_text_printf(out, "thread %" PRIu32, holder->thread);
		else
			ht_text_printf(out, "an unknown or ended thread");
		if (*name || holder->thread == 1)
			ht_text_printf(out, " (%s)", *name ? name : "main");
	} else if (holder->kind == HT_ROOT_MAPPING && span) {
		ht_text_printf(out, "mapping made by ");
		ht_append_span(report, span, out);
	} else if (holder->kind == HT_ROOT_MAPPING) {
		ht_text_printf(out, "mapping %s", *name ? name : "of unknown origin");
	} else {
		ht_text_printf(out, "%s", *name ? name : "[unnamed]");
	}
}

static void check_name(struct ht_report *report, const struct ht_chain_node *node)
{
	ht_report_check_name(report, node->span,
			     &(struct ht_costs){ .of[HT_COST_LEAKED] = node->held.bytes });
}

/* `whole` is 0 to leave out the share, and `own` is NULL for a root. */
static void print_figures(struct ht_report *report, enum ht_ink ink, struct ht_amount held,
			  int64_t whole, const struct ht_amount *own)
{
	const struct ht_profile *profile = report->profile;
	ht_print(report, ink, "%*s %4s %*s %*s  ", FIGURE_WIDTH,
		 ht_format_amount(profile, held.bytes, true).text,
		 ht_format_share(held.bytes, profile->is_diff ? 0 : whole).text, BLOCKS_WIDTH,
		 ht_format_amount(profile, held.blocks, false).text, FIGURE_WIDTH,
		 own ? ht_format_amount(profile, own->bytes, true).text : "");
}

static void print_root(struct ht_report *report, const struct ht_holder_forest *forest,
		       const struct ht_root *root, struct chain_limits limits)
{
	struct ht_text name = { 0 };
	ht_append_root(report, forest, root, &name);
	print_figures(report, HT_INK_HEADING, forest->nodes.items[root->node].held,
		      forest->exclusive.total.bytes + forest->shared.total.bytes, NULL);
	ht_print_fitted(report, HT_INK_HEADING, NAME_COLUMN, ht_text_string(&name));
	ht_text_deinit(&name);

	struct chain_rows rows = list_chain(forest, root, limits);
	bool continues[MAX_GUIDES] = { 0 };
	ht_for_each (row, &rows) {
		const struct ht_chain_node *node = &forest->nodes.items[row->node];
		uint32_t guides = MIN(row->forks, MAX_GUIDES);
		if (row->starts_branch)
			continues[guides - 1] = !row->is_last;
		print_figures(report, HT_INK_PLAIN, node->held, 0, &node->own);
		for (uint32_t i = 0; i < guides; i++)
			ht_print_guide(report, row->starts_branch && i + 1 == guides, continues[i]);
		ht_print_span(report, HT_INK_PLAIN, NAME_COLUMN + 2 * guides, node->span);
		check_name(report, node);
	}
	free(rows.items);
}

/* Raises the threshold until the chains of the first `shown` roots fit. */
static struct chain_limits fit_chains(const struct ht_report *report,
				      const struct ht_holder_forest *forest,
				      const struct ht_roots *roots, size_t shown, size_t most_rows)
{
	const struct ht_report_options *options = report->options;
	struct chain_limits limits =
		limits_of(report, forest->exclusive.weight + forest->shared.weight, 1);
	if (options->threshold >= 0 || options->depth)
		return limits;
	for (most_rows = MAX(most_rows, 2 * shown);; limits.least += limits.least / 4 + 1) {
		size_t count = 0;
		for (size_t i = 0; i < shown; i++) {
			struct chain_rows rows = list_chain(forest, &roots->items[i], limits);
			count += rows.count;
			free(rows.items);
		}
		/* One long chain is worth its rows. */
		if (count <= most_rows ||
		    limits.least > forest->nodes.items[roots->items->node].weight / 2)
			return limits;
	}
}

/* In an interpreter, several roots lead to nearly everything. */
static bool leads_with_shared(const struct ht_holder_forest *forest)
{
	return forest->shared.weight > forest->exclusive.weight;
}

static void print_roots(struct ht_report *report, const struct ht_holder_forest *forest,
			const struct ht_roots *roots, bool is_shared)
{
	const struct ht_report_options *options = report->options;
	bool is_first = is_shared == leads_with_shared(forest);
	size_t usual = is_first ? ROOTS_SHOWN : ROOTS_SHOWN_SECOND;
	size_t most = options->top ? options->top : options->threshold >= 0 ? SIZE_MAX : usual;
	int64_t least = limits_of(report, forest->exclusive.weight + forest->shared.weight,
				  options->top ? 0 : 0.1)
				.least;
	size_t shown = 0;
	struct ht_amount rest = roots->total;
	for (; shown < MIN(roots->count, most); shown++) {
		const struct ht_chain_node *node = &forest->nodes.items[roots->items[shown].node];
		if (shown && node->weight < least)
			break;
		ht_amount_add(&rest, node->held, -1);
	}
	ht_print(report, HT_INK_FAINT, "%*s %4s %*s %*s  ", FIGURE_WIDTH,
		 is_shared ? "shared" : "retained", "", BLOCKS_WIDTH, "blocks", FIGURE_WIDTH,
		 "own");
	ht_print_fitted(report, HT_INK_FAINT, NAME_COLUMN, "root, then the sites below it");
	struct chain_limits limits =
		fit_chains(report, forest, roots, shown, is_first ? SITE_ROWS : SITE_ROWS_SECOND);
	for (size_t i = 0; i < shown; i++)
		print_root(report, forest, &roots->items[i], limits);
	if (shown == roots->count)
		return;
	print_figures(report, HT_INK_FAINT, rest,
		      forest->exclusive.total.bytes + forest->shared.total.bytes, NULL);
	ht_print(report, HT_INK_FAINT, "%s other root%s\n",
		 ht_format_count((int64_t)(roots->count - shown)).text,
		 roots->count - shown == 1 ? "" : "s");
}

static void print_section(struct ht_report *report, const struct ht_holder_forest *forest,
			  bool is_shared)
{
	const struct ht_roots *roots = is_shared ? &forest->shared : &forest->exclusive;
	if (!roots->count)
		return;
	struct ht_text title = { 0 };
	ht_text_printf(&title,
		       is_shared ? "Shared: %s that several roots lead to, by the nearest root"
				 : "Holders: %s that only one root leads to",
		       ht_format_amount(report->profile, roots->total.bytes, true).text);
	ht_print_fitted(report, HT_INK_HEADING, 0, ht_text_string(&title));
	ht_text_deinit(&title);
	print_roots(report, forest, roots, is_shared);
	fputc('\n', report->out);
}

static void print_holders(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	struct ht_holder_forest forest;
	ht_holder_forest_init(&forest, report->folding);
	print_section(report, &forest, leads_with_shared(&forest));
	print_section(report, &forest, !leads_with_shared(&forest));
	if (!forest.exclusive.count && !forest.shared.count && ht_has_scan(&profile->scans))
		ht_print(report, HT_INK_PLAIN, "%s\n\n",
			 profile->is_diff ? "No holder has changed."
					  : "No root leads to any block.");
	ht_holder_forest_deinit(&forest);
	ht_print_scans(report);
	int64_t lost = profile->totals.costs.of[HT_COST_UNREACHABLE];
	if (!lost)
		return;
	struct ht_text text = { 0 };
	ht_text_printf(&text,
		       profile->is_diff
			       ? "the unreachable bytes have changed by %s; --cost=unreachable "
				 "shows the sites"
			       : "another %s is unreachable; --cost=unreachable shows its sites",
		       ht_format_amount(profile, lost, true).text);
	ht_print_message(report, HT_INK_FAINT, "scan", ht_text_string(&text));
	ht_text_deinit(&text);
}

static void write_chain(struct ht_json *json, struct ht_report *report,
			const struct ht_holder_forest *forest, const struct ht_root *root)
{
	struct chain_rows rows = list_chain(
		forest, root, limits_of(report, forest->nodes.items[root->node].weight, 1));
	ht_json_open(json, "chain", '[');
	ht_for_each (row, &rows) {
		const struct ht_chain_node *node = &forest->nodes.items[row->node];
		ht_json_open(json, NULL, '{');
		ht_json_integer_or_null(json, "parent", row->parent, row->parent != HT_NO_PARENT);
		ht_json_integer(json, "depth", row->depth);
		ht_json_span(json, report, node->span);
		ht_json_integer(json, "bytes", node->held.bytes);
		ht_json_integer(json, "blocks", node->held.blocks);
		ht_json_integer(json, "own_bytes", node->own.bytes);
		ht_json_integer(json, "own_blocks", node->own.blocks);
		ht_json_close(json, '}');
		check_name(report, node);
	}
	ht_json_close(json, ']');
	free(rows.items);
}

static void write_roots(struct ht_json *json, struct ht_report *report,
			const struct ht_holder_forest *forest, bool is_shared)
{
	const struct ht_roots *roots = is_shared ? &forest->shared : &forest->exclusive;
	size_t most = report->options->top ? report->options->top : SIZE_MAX;
	ht_json_open(json, is_shared ? "shared" : "holders", '[');
	for (size_t i = 0; i < MIN(roots->count, most); i++) {
		const struct ht_root *root = &roots->items[i];
		struct ht_amount held = forest->nodes.items[root->node].held;
		struct ht_text name = { 0 };
		ht_append_root(report, forest, root, &name);
		ht_json_open(json, NULL, '{');
		ht_json_string(json, "root", ht_text_string(&name));
		ht_json_string(json, "kind", ht_root_kind_word(root->holder->kind));
		ht_json_integer_or_null(json, "thread", root->holder->thread, root->holder->thread);
		ht_json_integer(json, is_shared ? "shared_bytes" : "retained_bytes", held.bytes);
		ht_json_integer(json, is_shared ? "shared_blocks" : "retained_blocks", held.blocks);
		write_chain(json, report, forest, root);
		ht_json_close(json, '}');
		ht_text_deinit(&name);
	}
	ht_json_close(json, ']');
}

static void write_holders(struct ht_json *json, struct ht_report *report)
{
	struct ht_holder_forest forest;
	ht_holder_forest_init(&forest, report->folding);
	write_roots(json, report, &forest, false);
	write_roots(json, report, &forest, true);
	ht_holder_forest_deinit(&forest);
}

const struct ht_view ht_holders_view = {
	.flag = "holders",
	.help = "the variables that keep memory reachable",
	.print = print_holders,
	.write_json = write_holders,
};
