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

struct export_measure {
	const struct ht_folding *folding;
	const struct ht_pruning *pruning;
	size_t (*frame_bytes)(const struct ht_span *span);
	HT_ARRAY(size_t) stack_bytes; /* Of the last row of each depth. */
	uint64_t bytes;
};

static void measure_row(void *context, const struct ht_row *row)
{
	struct export_measure *measure = context;
	measure->stack_bytes.count = row->depth;
	size_t bytes = row->depth ? *ht_last(&measure->stack_bytes) : STACK_COST_BYTES;
	bytes += measure->frame_bytes(ht_span_at(measure->folding, row->span));
	ht_push(&measure->stack_bytes, bytes);
	bool is_written = false;
	for (int cost = 0; cost < HT_COST_COUNT; cost++)
		is_written |= measure->pruning->least.of[cost] && row->self.of[cost];
	measure->bytes += is_written ? bytes : 0;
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
	struct export_measure measure = { .folding = report->folding,
					  .pruning = &pruning,
					  .frame_bytes = frame_bytes };
	for (;;) {
		pruning = ht_pruning_by_share(stacks, cost_mask, percent, options->cost);
		pruning.depth = options->depth;
		measure.bytes = 0;
		if (options->threshold < 0)
			ht_tree_walk(tree, &pruning, measure_row, &measure);
		if (measure.bytes <= MAX_EXPORT_BYTES || percent > 50)
			break;
		percent = percent > 0 ? 2 * percent : 1e-4;
	}
	free(measure.stack_bytes.items);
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
