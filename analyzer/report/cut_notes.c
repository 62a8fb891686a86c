#include "analyzer/report/cut_notes.h"

#include "analyzer/report/naming_notes.h"
#include "common/format/markers.h"

#define ENDS_IN_CUT "some stacks end in " HT_CUT_FRAME_NAME ", because "

enum {
	HEAPTRACK_DEPTH = 62,
	MAX_NOTES = 4
};

/* The stacks that lack frames for one reason. */
struct stack_cut {
	enum ht_marker marker;
	uint32_t module; /* Of the last frame that was found, if that is to blame. */
	struct ht_costs costs;
};

struct stack_cuts {
	struct stack_cut *items;
	size_t count;
	size_t capacity;
};

/* heaptrack's files have no markers. */
static void note_heaptracks_limit(const struct ht_stack_table *table, struct ht_messages *notes)
{
	HT_AUTO_FREE uint16_t *depths = ht_new(uint16_t, table->traces.count);
	bool is_cut = false;
	for (size_t i = 1; i < table->traces.count && !is_cut; i++) {
		depths[i] = depths[table->traces.items[i].parent] + 1;
		is_cut = depths[i] == HEAPTRACK_DEPTH;
	}
	if (is_cut)
		ht_messages_add(notes,
				"heaptrack keeps only the innermost %d frames, so deeper stacks "
				"lack their outer callers",
				HEAPTRACK_DEPTH);
}

static void explain(const struct ht_profile *profile, const struct stack_cut *cut,
		    struct ht_messages *notes)
{
	const char *module =
		cut->module ? ht_base_name(ht_profile_string(profile, cut->module)) : NULL;
	switch (cut->marker) {
	case HT_CUT_NO_UNWIND_TABLE:
		if (module)
			ht_messages_add(notes,
					ENDS_IN_CUT
					"code in %s has neither unwind tables nor frame "
					"pointers; build it with "
					"-fasynchronous-unwind-tables (for Rust, -C "
					"force-unwind-tables=yes)",
					module);
		else
			ht_messages_add(notes, ENDS_IN_CUT
					"generated code has neither unwind tables nor "
					"frame pointers; have the runtime keep frame "
					"pointers, as java -XX:+PreserveFramePointer does");
		break;
	case HT_CUT_UNREADABLE:
		ht_messages_add(notes,
				ENDS_IN_CUT
				"no valid caller was found for a frame in %s; its unwind "
				"table may be wrong, or it may switch stacks",
				module ? module : "generated code");
		break;
	case HT_CUT_TOO_DEEP:
		ht_messages_add(notes, ENDS_IN_CUT "they are over 1,024 frames deep");
		break;
	case HT_GAP_TOO_DEEP:
		ht_messages_add(notes, "%s stands for the middle of a stack over 1,024 frames deep",
				ht_marker_name(cut->marker));
		break;
	case HT_CUT_TOO_EARLY:
		ht_messages_add(notes, ENDS_IN_CUT "they are from before the unwinder was loaded");
		break;
	case HT_CUT_POOLED:
		ht_messages_add(notes,
				ENDS_IN_CUT "the recording had reached its limit of distinct "
					    "stacks; HEAPTRACE_MAX_STACKS raises it");
		break;
	default:
		ht_messages_add(notes, ENDS_IN_CUT "they were too deep or could not be unwound");
	}
}

/* Returns the cut's position plus 1. */
static uint32_t find_cut(struct stack_cuts *cuts, struct ht_index_map *positions,
			 enum ht_marker marker, uint32_t module)
{
	if (marker != HT_CUT_NO_UNWIND_TABLE && marker != HT_CUT_UNREADABLE)
		module = 0;
	uint64_t key = (uint64_t)module * HT_MARKER_COUNT + marker + 1;
	if (!ht_index_map_get(positions, key)) {
		ht_push(cuts, (struct stack_cut){ .marker = marker, .module = module });
		ht_map_put(positions, key, (uint32_t)cuts->count);
	}
	return ht_index_map_get(positions, key);
}

static void sum_cuts(const struct ht_profile *profile, struct stack_cuts *cuts)
{
	const struct ht_stack_table *table = &profile->table;
	const struct ht_trace *traces = table->traces.items;
	const struct ht_ip *ips = table->ips.items;
	struct ht_index_map positions = { 0 };
	HT_AUTO_FREE uint32_t *cut_of = ht_new(uint32_t, table->traces.count);
	for (size_t i = 1; i < table->traces.count; i++) {
		uint8_t marker = ips[traces[traces[i].parent].ip].marker;
		cut_of[i] =
			marker ? find_cut(cuts, &positions, marker - 1, ips[traces[i].ip].module)
			       : cut_of[traces[i].parent];
	}
	ht_index_map_deinit(&positions);
	ht_for_each (stack, &profile->stacks)
		if (cut_of[stack->trace])
			ht_costs_add_stack(&cuts->items[cut_of[stack->trace] - 1].costs,
					   &profile->stacks, stack);
}

static bool has_markers(const struct ht_stack_table *table)
{
	ht_for_each (ip, &table->ips)
		if (ip->marker)
			return true;
	return false;
}

void ht_add_cut_notes(const struct ht_folding *folding, bool is_for_all, struct ht_messages *notes)
{
	const struct ht_profile *profile = folding->profile;
	if (!profile->has_threads && is_for_all)
		note_heaptracks_limit(&profile->table, notes);
	if (!has_markers(&profile->table))
		return;
	struct stack_cuts cuts = { 0 };
	sum_cuts(profile, &cuts);
	size_t minor_count = 0;
	ht_for_each (cut, &cuts)
		if (ht_deserves_note(profile, &cut->costs) ||
		    (is_for_all && cut->costs.of[HT_COST_ALLOCATIONS] && minor_count++ < MAX_NOTES))
			explain(profile, cut, notes);
	free(cuts.items);
}
