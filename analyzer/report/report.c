#include "analyzer/report/report.h"

#include "analyzer/base/progress.h"
#include "analyzer/report/cut_notes.h"
#include "analyzer/report/naming_notes.h"

enum {
	MAX_EXPORT_BYTES = 256 << 20,
	STACK_COST_BYTES = 12
};

void ht_report_init(struct ht_report *report, struct ht_folding *folding,
		    const struct ht_report_options *options, const char *source)
{
	*report = (struct ht_report){ .profile = folding->profile,
				      .folding = folding,
				      .options = options,
				      .source = ht_pool_string(
					      folding->strings,
					      ht_pool_add_printable(folding->strings, source)) };
	ht_for_each (note, &folding->profile->notes)
		ht_push(&report->notes, ht_copy_string(*note));
	ht_add_naming_notes(folding, &report->notes);
	ht_add_cut_notes(folding, false, &report->notes);
}

void ht_report_deinit(struct ht_report *report)
{
	ht_sites_deinit(&report->sites);
	ht_messages_deinit(&report->notes);
}

const struct ht_sites *ht_report_sites(struct ht_report *report)
{
	if (!report->sites.folding)
		ht_sites_init_with_routes(&report->sites, report->folding);
	return &report->sites;
}

struct ht_pruning ht_report_pruning(const struct ht_report *report, double default_percent)
{
	const struct ht_report_options *options = report->options;
	double percent = options->threshold < 0 ? default_percent : options->threshold;
	unsigned costs = 1u << HT_COST_PEAK | 1u << HT_COST_ALLOCATIONS | 1u << options->cost;
	struct ht_pruning pruning = ht_pruning_by_share(
		&report->profile->stacks, percent > 0 ? costs : ~0u, percent, options->cost);
	pruning.depth = options->depth;
	return pruning;
}

static bool is_written(const struct ht_pruning *pruning, const struct ht_costs *costs)
{
	for (int cost = 0; cost < HT_COST_COUNT; cost++)
		if (pruning->least.of[cost] && costs->of[cost])
			return true;
	return false;
}

/* A node that a walk would visit, and the size of the stack that leads to it. */
struct measured_node {
	uint32_t node;
	uint32_t depth;
	uint64_t bytes;
};

/* Whether a walk's rows fit in an export. It needs no order, and can stop early. */
static bool fits_export(const struct ht_tree *tree, const struct ht_pruning *pruning,
			const size_t *span_bytes)
{
	const struct ht_node *nodes = tree->nodes.items;
	const struct ht_costs *costs = tree->costs.items;
	HT_AUTO_FREE bool *is_kept = ht_tree_find_kept(tree, pruning);
	HT_ARRAY(struct measured_node) pending = { 0 };
	ht_push(&pending,
		(struct measured_node){ .bytes = STACK_COST_BYTES + span_bytes[HT_SPAN_ROOT] });
	uint64_t total = 0;
	while (pending.count && total <= MAX_EXPORT_BYTES) {
		struct measured_node at = pending.items[--pending.count];
		struct ht_costs self = costs[at.node], remainder = { 0 };
		for (uint32_t child = nodes[at.node].first_child; child;
		     child = nodes[child].next_sibling) {
			ht_costs_add(&self, &costs[child], -1);
			if (is_kept[child] && (!pruning->depth || at.depth < pruning->depth))
				ht_push(&pending,
					(struct measured_node){
						child, at.depth + 1,
						at.bytes + span_bytes[nodes[child].span] });
			else
				ht_costs_add(&remainder, &costs[child], 1);
		}
		total += is_written(pruning, &self) ? at.bytes : 0;
		total += is_written(pruning, &remainder) ? at.bytes + span_bytes[HT_SPAN_REMAINDER]
							 : 0;
	}
	free(pending.items);
	return total <= MAX_EXPORT_BYTES;
}

struct ht_pruning ht_report_export_pruning(struct ht_report *report, const struct ht_tree *tree,
					   unsigned cost_mask,
					   size_t (*frame_bytes)(const struct ht_span *span))
{
	HT_PHASE(.action = "measuring the output");
	const struct ht_report_options *options = report->options;
	const struct ht_stacks *stacks = &report->profile->stacks;
	double percent = options->threshold < 0 ? 0 : options->threshold;
	struct ht_pruning pruning;
	const struct ht_spans *spans = &report->folding->spans;
	HT_AUTO_FREE size_t *span_bytes = ht_new(size_t, spans->count);
	for (size_t i = 0; i < spans->count; i++)
		span_bytes[i] = frame_bytes(&spans->items[i]);
	for (;;) {
		pruning = ht_pruning_by_share(stacks, cost_mask, percent, options->cost);
		pruning.depth = options->depth;
		if (options->threshold >= 0 || percent > 50 ||
		    fits_export(tree, &pruning, span_bytes))
			break;
		percent = percent > 0 ? 2 * percent : 1e-4;
	}
	if (options->threshold < 0 && percent > 0)
		ht_messages_add(
			&report->notes,
			"to bound the size of the output, stacks under %g%% are pooled as [other]; "
			"--threshold=0 keeps them all",
			percent);
	return pruning;
}

void ht_report_tree(struct ht_report *report, const struct ht_pruning *pruning, struct ht_tree *ret)
{
	ht_add_cut_notes(report->folding, true, &report->notes);
	if (report->options->bottom_up)
		ht_tree_init_bottom_up(ret, report->folding, &report->profile->stacks, pruning);
	else
		ht_tree_init_top_down(ret, report->folding, &report->profile->stacks, pruning,
				      NULL);
}

void ht_report_check_name(struct ht_report *report, uint32_t span, const struct ht_costs *costs)
{
	const struct ht_span *shown = ht_span_at(report->folding, span);
	/* Generated code and stripped Rust have notes of their own. */
	unsigned others = HT_SPAN_IS_RUNTIME | HT_SPAN_IS_INFERRED | HT_SPAN_LACKS_EVIDENCE;
	if (report->has_symbol_note || !*shown->module ||
	    (shown->flags & (HT_SPAN_IS_UNNAMED | others)) != HT_SPAN_IS_UNNAMED ||
	    !ht_deserves_note(report->profile, costs))
		return;
	report->has_symbol_note = true;
	ht_messages_add(&report->notes, "some frames in %s have no symbols; %s",
			ht_base_name(shown->module),
			report->profile->has_threads
				? "to name them, get its debug file or an unstripped copy and add "
				  "--debug-paths=DIR, or try --debuginfod"
				: "to name them, install its debug file or rebuild it with -g, and "
				  "record again");
}
