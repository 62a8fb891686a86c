/*
 * An entry point may call another, and the block must count once. So the plan lists the allocator's
 * *own calls* by their return addresses, and the shim lets those pass. That needs no state in the
 * thread, which an exception, a signal handler or a new_handler could leave wrong.
 */
#include "preload/writer/finder/plan.h"

#include <sys/param.h>

#include "preload/writer/finder/memory.h"
#include "preload/writer/finder/prologue.h"

struct planned_function {
	bool is_own;	    /* It runs only on the allocator's behalf. */
	bool is_exposed;    /* The program can reach it other than through an entry point. */
	bool leads_to_stub; /* It is redirected, or may jump to a function that is. */
};

struct planner {
	const struct ht_members *members;
	struct ht_code_graph *graph;
	struct planned_function *of; /* By function. */
	HT_ARRAY(uint32_t) own;
	struct ht_entry_plan *plan;
};

static enum ht_entry_kind kind_of(const struct planner *planner, uint32_t function)
{
	return planner->members->of[function].kind;
}

static void add_own(struct planner *planner, uint32_t function)
{
	planner->of[function].is_own = true;
	ht_finder_needs(ht_array_push(&planner->own, function));
}

static bool is_used_by_program(const struct planner *planner, uint32_t function)
{
	struct ht_users users = ht_code_graph_users(planner->graph, function);
	for (size_t i = 0; i < users.count; i++)
		if (users.items[i] != HT_NO_FUNCTION &&
		    !ht_is_member(planner->members, users.items[i]) &&
		    ht_code_graph_users(planner->graph, users.items[i]).count)
			return true;
	return false;
}

static void expose(struct planner *planner, uint32_t function)
{
	if (!ht_is_member(planner->members, function) || kind_of(planner, function) ||
	    planner->of[function].is_exposed)
		return;
	planner->of[function].is_exposed = true;
	struct ht_references references = ht_code_graph_references(planner->graph, function);
	for (size_t i = 0; i < references.count; i++)
		expose(planner, references.items[i].function);
}

static bool has_unknown_user(const struct planner *planner, uint32_t function)
{
	struct ht_users users = ht_code_graph_users(planner->graph, function);
	for (size_t i = 0; i < users.count; i++)
		if (users.items[i] == HT_NO_FUNCTION)
			return true;
	return false;
}

/*
 * They are the entry points, the rest of the core if only constructors lead to it, and what those
 * call. That stops at what the program calls too, such as the C++ runtime's part of a throw.
 */
static void find_own_functions(struct planner *planner)
{
	const struct ht_members *members = planner->members;
	for (size_t i = 0; i < members->list.count; i++) {
		uint32_t function = members->list.items[i];
		if (is_used_by_program(planner, function) || has_unknown_user(planner, function))
			expose(planner, function);
	}
	for (size_t i = 0; i < members->list.count; i++) {
		uint32_t function = members->list.items[i];
		if (kind_of(planner, function) ||
		    (members->of[function].membership == HT_CORE_MEMBER &&
		     !planner->of[function].is_exposed))
			add_own(planner, function);
	}
	for (size_t i = 0; i < planner->own.count; i++) {
		struct ht_references references =
			ht_code_graph_references(planner->graph, planner->own.items[i]);
		for (size_t j = 0; j < references.count; j++) {
			uint32_t used = references.items[j].function;
			if (used != HT_NO_FUNCTION && !planner->of[used].is_own &&
			    !is_used_by_program(planner, used))
				add_own(planner, used);
		}
	}
}

static bool has_other_users(const struct planner *planner, uint32_t function)
{
	struct ht_users users = ht_code_graph_users(planner->graph, function);
	for (size_t i = 0; i < users.count; i++)
		if (users.items[i] == HT_NO_FUNCTION || !planner->of[users.items[i]].is_own)
			return true;
	return false;
}

static bool branches_to(const struct planner *planner, uint32_t function, uint32_t target)
{
	struct ht_references references = ht_code_graph_references(planner->graph, function);
	for (size_t i = 0; i < references.count; i++)
		if (references.items[i].function == target &&
		    ht_reference_is_branch(&references.items[i]))
			return true;
	return false;
}

/* Whether the function is, or calls, most of the inner functions that this entry point calls. */
static bool resembles(const struct planner *planner, uint32_t function, uint32_t entry)
{
	struct ht_references references = ht_code_graph_references(planner->graph, entry);
	size_t inner = 0, shared = 0;
	for (size_t i = 0; i < references.count; i++) {
		uint32_t callee = references.items[i].function;
		if (!ht_reference_is_branch(&references.items[i]) || kind_of(planner, callee) ||
		    !ht_is_member(planner->members, callee))
			continue;
		inner++;
		shared += callee == function || branches_to(planner, function, callee);
	}
	return 2 * shared > inner;
}

/* Such as mi_heap_malloc, which no trial can call, or the slow path of an inlined mi_malloc. */
static bool may_be_unknown_entry(const struct planner *planner, uint32_t function)
{
	const struct ht_members *members = planner->members;
	if (!members->of[function].is_tried)
		return false;
	if (members->of[function].named_kind)
		return true;
	for (size_t i = 0; i < members->list.count; i++)
		if (kind_of(planner, members->list.items[i]) &&
		    resembles(planner, function, members->list.items[i]))
			return true;
	return false;
}

static bool is_entered_midway(const struct planner *planner, const struct ht_moved_code *moved)
{
	for (size_t i = 0; i < planner->members->list.count + planner->own.count; i++) {
		size_t count = planner->members->list.count;
		uint32_t user =
			i < count ? planner->members->list.items[i] : planner->own.items[i - count];
		struct ht_references references = ht_code_graph_references(planner->graph, user);
		for (size_t j = 0; j < references.count; j++)
			if (ht_is_inside_jump(moved, references.items[j].target))
				return true;
	}
	return false;
}

static bool add_entry(struct planner *planner, uint32_t function)
{
	const struct ht_binary *binary = planner->graph->binary;
	struct ht_function_bounds bounds = ht_code_graph_bounds(planner->graph, function);
	struct ht_entry_plan *plan = planner->plan;
	struct ht_planned_entry entry = { .start = (uint32_t)bounds.start,
					  .kind = (uint8_t)kind_of(planner, function) };
	if (plan->entry_count == HT_MAX_PLANNED_ENTRIES ||
	    !ht_move_prologue(binary, bounds, &entry.moved) ||
	    is_entered_midway(planner, &entry.moved))
		return false;
	entry.size = (uint32_t)MAX(bounds.end, entry.moved.rest) - entry.start;
	entry.hash =
		ht_hash_bytes((const char *)ht_binary_at(binary, entry.start).data, entry.size);
	plan->entries[plan->entry_count++] = entry;
	planner->of[function].leads_to_stub = true;
	return true;
}

static enum ht_search_step add_entries(struct planner *planner)
{
	const struct ht_members *members = planner->members;
	bool allocates = false, releases = false;
	for (size_t i = 0; i < members->list.count; i++) {
		uint32_t function = members->list.items[i];
		enum ht_entry_kind kind = kind_of(planner, function);
		if (!kind || !has_other_users(planner, function))
			continue;
		if (!add_entry(planner, function))
			return HT_SEARCH_CANNOT_MOVE;
		*(kind == HT_ENTRY_FREE ? &releases : &allocates) = true;
	}
	for (size_t i = 0; i < members->list.count; i++) {
		uint32_t function = members->list.items[i];
		if (!kind_of(planner, function) && has_other_users(planner, function) &&
		    may_be_unknown_entry(planner, function))
			add_entry(planner, function);
	}
	return allocates && releases ? HT_SEARCH_PLANNED : HT_SEARCH_FOUND_NOTHING;
}

/* A tail call keeps the return address of the call before it. */
static void follow_tail_calls(struct planner *planner)
{
	for (bool has_grown = true; has_grown;) {
		has_grown = false;
		for (size_t i = 0; i < planner->own.count; i++) {
			uint32_t function = planner->own.items[i];
			struct ht_references references =
				ht_code_graph_references(planner->graph, function);
			for (size_t j = 0;
			     !planner->of[function].leads_to_stub && j < references.count; j++)
				if (references.items[j].kind == HT_REFERENCE_JUMP &&
				    planner->of[references.items[j].function].leads_to_stub)
					has_grown = planner->of[function].leads_to_stub = true;
		}
	}
}

static bool list_own_calls(struct planner *planner)
{
	struct ht_entry_plan *plan = planner->plan;
	follow_tail_calls(planner);
	for (uint32_t function = 0; function < planner->graph->count; function++) {
		if (!planner->of[function].is_own)
			continue;
		struct ht_references references =
			ht_code_graph_references(planner->graph, function);
		for (size_t i = 0; i < references.count; i++) {
			const struct ht_reference *call = &references.items[i];
			if (call->kind != HT_REFERENCE_CALL ||
			    !planner->of[call->function].leads_to_stub)
				continue;
			if (plan->own_call_count == HT_MAX_OWN_CALLS)
				return false;
			plan->own_calls[plan->own_call_count++] = call->next;
		}
	}
	return true;
}

enum ht_search_step ht_make_plan(const struct ht_members *members, struct ht_entry_plan *plan)
{
	struct planner planner = { .members = members, .graph = members->graph, .plan = plan };
	planner.of = ht_finder_zeros(planner.graph->count, sizeof(*planner.of));
	memset(plan, 0, sizeof(*plan));
	find_own_functions(&planner);
	enum ht_search_step step = add_entries(&planner);
	return step != HT_SEARCH_PLANNED || list_own_calls(&planner) ? step
								     : HT_SEARCH_FOUND_NOTHING;
}
