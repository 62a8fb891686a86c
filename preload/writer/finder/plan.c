#include "preload/writer/finder/plan.h"

#include "preload/writer/finder/inlining.h"
#include "preload/writer/finder/memory.h"
#include "preload/writer/finder/prologue.h"

struct planner {
	const struct ht_members *members;
	struct ht_code_graph *graph;
	const struct ht_function_role *roles;
	bool *leads_to_detour; /* By function: it is redirected, or may jump to one that is. */
	struct ht_entry_plan *plan;
};

static bool has_other_users(const struct planner *planner, uint32_t function)
{
	struct ht_users users = ht_code_graph_users(planner->graph, function);
	for (size_t i = 0; i < users.count; i++)
		if (users.items[i] == HT_NO_FUNCTION || !planner->roles[users.items[i]].is_own)
			return true;
	return false;
}

/* As from a function's cold part, which the compiler has put elsewhere. */
static bool is_entered_midway(const struct planner *planner, const struct ht_moved_code *moved)
{
	for (uint32_t user = 0; user < planner->graph->count; user++) {
		if (!planner->roles[user].is_own && !ht_is_member(planner->members, user))
			continue;
		struct ht_references references = ht_code_graph_references(planner->graph, user);
		for (size_t i = 0; i < references.count; i++)
			if (ht_is_inside_jump(moved, references.items[i].target))
				return true;
	}
	return false;
}

static bool add_entry(struct planner *planner, uint32_t function)
{
	const struct ht_binary *binary = planner->graph->binary;
	struct ht_function_bounds bounds = ht_code_graph_bounds(planner->graph, function);
	struct ht_entry_plan *plan = planner->plan;
	struct ht_planned_entry entry = { .function = ht_code_graph_print(planner->graph, function),
					  .kind = planner->roles[function].kind };
	if (plan->entry_count == HT_MAX_PLANNED_ENTRIES ||
	    !ht_move_prologue(binary, bounds, &entry.moved) ||
	    is_entered_midway(planner, &entry.moved))
		return false;
	plan->entries[plan->entry_count++] = entry;
	planner->leads_to_detour[function] = true;
	return true;
}

/*
 * Every entry point must be redirected. A tripwire is only one of the checks, and can be left out.
 */
static enum ht_search_step add_entries(struct planner *planner)
{
	bool allocates = false, releases = false;
	for (uint32_t function = 0; function < planner->graph->count; function++) {
		enum ht_entry_kind kind = planner->roles[function].kind;
		if (kind && ht_is_inlined(planner->members, planner->roles, function))
			return HT_SEARCH_INLINED;
		if (!kind || !has_other_users(planner, function))
			continue;
		if (!add_entry(planner, function))
			return HT_SEARCH_CANNOT_MOVE;
		*(kind == HT_ENTRY_FREE ? &releases : &allocates) = true;
	}
	for (uint32_t function = 0; function < planner->graph->count; function++)
		if (planner->roles[function].is_tripwire && has_other_users(planner, function))
			add_entry(planner, function);
	return allocates && releases ? HT_SEARCH_PLANNED : HT_SEARCH_FOUND_NOTHING;
}

static bool jumps_toward_detour(const struct planner *planner, uint32_t function)
{
	struct ht_references references = ht_code_graph_references(planner->graph, function);
	for (size_t i = 0; i < references.count; i++)
		if (references.items[i].kind == HT_REFERENCE_JUMP &&
		    planner->leads_to_detour[references.items[i].function])
			return true;
	return false;
}

/* A tail call keeps the return address of the call before it. */
static void follow_tail_calls(struct planner *planner)
{
	for (bool has_grown = true; has_grown;) {
		has_grown = false;
		for (uint32_t function = 0; function < planner->graph->count; function++)
			if ((planner->roles[function].is_own ||
			     ht_is_member(planner->members, function)) &&
			    !planner->leads_to_detour[function] &&
			    jumps_toward_detour(planner, function))
				has_grown = planner->leads_to_detour[function] = true;
	}
}

static bool list_own_calls(struct planner *planner)
{
	struct ht_entry_plan *plan = planner->plan;
	follow_tail_calls(planner);
	for (uint32_t function = 0; function < planner->graph->count; function++) {
		if (!planner->roles[function].is_own)
			continue;
		struct ht_references references =
			ht_code_graph_references(planner->graph, function);
		for (size_t i = 0; i < references.count; i++) {
			const struct ht_reference *call = &references.items[i];
			if (call->kind != HT_REFERENCE_CALL ||
			    !planner->leads_to_detour[call->function])
				continue;
			if (plan->own_call_count == HT_MAX_OWN_CALLS)
				return false;
			plan->own_calls[plan->own_call_count++] = call->next;
		}
	}
	return true;
}

static uint32_t widest_vectors(struct ht_code_graph *graph)
{
	for (uint32_t function = 0; function < graph->count; function++)
		ht_code_graph_references(graph, function);
	return graph->vector_bytes;
}

enum ht_search_step ht_make_plan(const struct ht_members *members, struct ht_entry_plan *plan)
{
	struct planner planner = { members, members->graph, ht_assign_roles(members),
				   ht_finder_zeros(members->graph->count, sizeof(bool)), plan };
	memset(plan, 0, sizeof(*plan));
	if (members->family == HT_FAMILY_OTHER)
		plan->vector_bytes = widest_vectors(members->graph);
	enum ht_search_step step = add_entries(&planner);
	return step != HT_SEARCH_PLANNED || list_own_calls(&planner) ? step
								     : HT_SEARCH_FOUND_NOTHING;
}
