#include "analyzer/report/naming_notes.h"

enum {
	NOTEWORTHY_PERCENT = 5
};

bool ht_deserves_note(const struct ht_profile *profile, const struct ht_costs *costs)
{
	for (int cost = 0; cost < HT_COST_COUNT; cost++) {
		int64_t least = llabs(profile->totals.costs.of[cost]) / (100 / NOTEWORTHY_PERCENT);
		if (costs->of[cost] && llabs(costs->of[cost]) >= least)
			return true;
	}
	return false;
}

/* Whether the stacks that have such a frame deserve a note. */
static bool matters(const struct ht_folding *folding, bool (*is_such)(const struct ht_span *span))
{
	const struct ht_stack_table *table = &folding->profile->table;
	HT_AUTO_FREE bool *ips = ht_new(bool, table->ips.count);
	bool has_any = false;
	for (size_t i = 1; i < table->ips.count; i++) {
		uint32_t span = folding->frame_spans[table->ips.items[i].first_frame];
		has_any |= ips[i] = is_such(ht_span_at(folding, span));
	}
	if (!has_any)
		return false;
	HT_AUTO_FREE bool *traces = ht_new(bool, table->traces.count);
	for (size_t i = 1; i < table->traces.count; i++)
		traces[i] = ips[table->traces.items[i].ip] || traces[table->traces.items[i].parent];
	struct ht_costs costs = { 0 };
	ht_for_each (stack, &folding->profile->stacks)
		if (traces[stack->trace])
			ht_costs_add_stack(&costs, &folding->profile->stacks, stack);
	return ht_deserves_note(folding->profile, &costs);
}

static bool is_unnamed_generated_code(const struct ht_span *span)
{
	return !*span->module && (span->flags & HT_SPAN_IS_UNNAMED);
}

static bool has_used_perf_map(const struct ht_stack_table *table)
{
	ht_for_each (ip, &table->ips)
		if (ip->is_generated && ht_ip_frames(table, ip)->function)
			return true;
	return false;
}

static bool is_v8_interpreter(const struct ht_span *span)
{
	return !strcmp(span->name, "Builtins_InterpreterEntryTrampoline");
}

static void note_generated_code(const struct ht_folding *folding, struct ht_messages *notes)
{
	if (!folding->profile->has_threads)
		return;
	bool lacks_names = matters(folding, is_unnamed_generated_code);
	if (lacks_names && !has_used_perf_map(&folding->profile->table)) {
		ht_messages_add(
			notes,
			"some frames lie in no module, so they are generated code; to name them, "
			"have the program write a perf map: node --perf-basic-prof "
			"--interpreted-frames-native-stack, python3 -X perf, or java "
			"-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "
			"-XX:+PreserveFramePointer");
		return;
	}
	if (lacks_names)
		ht_messages_add(notes,
				"some frames are generated code that the perf map does not list");
	if (matters(folding, is_v8_interpreter))
		ht_messages_add(notes,
				"JavaScript functions that were interpreted have no frames of "
				"their own; to name them, run node with --perf-basic-prof "
				"--interpreted-frames-native-stack");
}

static void note_inference(const struct ht_folding *folding, struct ht_messages *notes)
{
	if (!(folding->span_flags & HT_SPAN_IS_INFERRED))
		return;
	ht_messages_add(notes,
			"`" HT_INFERRED_MARK "` marks a file or crate that was inferred from the "
			"panic locations in Rust code without debug information%s; for exact "
			"lines, get the debug file and add --debug-paths=DIR, or try --debuginfod",
			folding->span_flags & HT_SPAN_LACKS_EVIDENCE
				? "; a function with no such evidence is charged to its nearest "
				  "caller that has some"
				: "");
	if (folding->span_flags & HT_SPAN_IS_POOLED)
		ht_messages_add(notes, "the recordings are of different builds, whose offsets do "
				       "not match, so unnamed functions are compared by file");
}

void ht_add_naming_notes(const struct ht_folding *folding, struct ht_messages *notes)
{
	note_inference(folding, notes);
	note_generated_code(folding, notes);
}
