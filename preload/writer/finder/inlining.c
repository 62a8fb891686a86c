#include "preload/writer/finder/inlining.h"

enum {
	SAMPLED_USERS = 64,
	LARGEST_INLINED_BYTES = 400,
	LIBRARY_USERS = 2 /* jemalloc's batch_alloc, for one, calls mallocx. */
};

/* Whether it is in use, and is known to be neither an entry point nor a part of one. */
static bool is_programs(const struct ht_members *members, const struct ht_function_role *roles,
			uint32_t function)
{
	const struct ht_member *member = &members->of[function];
	if (roles[function].is_own || member->kind)
		return false;
	return ht_is_member(members, function)
		       ? member->is_tried
		       : ht_code_graph_users(members->graph, function).count;
}

/* Among a sample of this function's users, those that look like a fast path. */
static size_t count_inlining_users(const struct ht_members *members,
				   const struct ht_function_role *roles, uint32_t function)
{
	struct ht_users users = ht_code_graph_users(members->graph, function);
	size_t count = 0;
	uint32_t last = HT_NO_FUNCTION;
	for (size_t i = 0; i < users.count; i += users.count / SAMPLED_USERS + 1) {
		uint32_t user = users.items[i];
		count += user != HT_NO_FUNCTION && user != last &&
			 is_programs(members, roles, user) &&
			 ht_code_graph_uses_thread_locals(members->graph, user) &&
			 ht_uses_core_variable(members, user);
		last = user;
	}
	return count;
}

/* The one function that this one leaves the rest to, as malloc does, or HT_NO_FUNCTION. */
static uint32_t slow_path_of(const struct ht_members *members, uint32_t function)
{
	struct ht_references references = ht_code_graph_references(members->graph, function);
	uint32_t callee = HT_NO_FUNCTION;
	for (size_t i = 0; i < references.count; i++) {
		if (!ht_reference_is_branch(&references.items[i]))
			continue;
		if (callee != HT_NO_FUNCTION && callee != references.items[i].function)
			return HT_NO_FUNCTION;
		callee = references.items[i].function;
	}
	return callee;
}

/* A copy of jemalloc's fast path calls the slow path, which is all that may be left of malloc. */
static bool has_inlined_fast_path(const struct ht_members *members,
				  const struct ht_function_role *roles, uint32_t entry)
{
	uint32_t slow_path = slow_path_of(members, entry);
	return count_inlining_users(members, roles, entry) > LIBRARY_USERS ||
	       (slow_path != HT_NO_FUNCTION && count_inlining_users(members, roles, slow_path));
}

static bool uses_variable(struct ht_references references, uint32_t variable)
{
	for (size_t i = 0; i < references.count; i++)
		if (references.items[i].kind == HT_REFERENCE_VARIABLE &&
		    references.items[i].target == variable)
			return true;
	return false;
}

/* Using just one of several variables is what a function for statistics would do. */
static bool has_same_variables(struct ht_references original, struct ht_references copy)
{
	uint32_t shared = 0;
	bool lacks_one = false;
	for (size_t i = 0; i < original.count; i++) {
		uint32_t variable = original.items[i].target;
		if (original.items[i].kind != HT_REFERENCE_VARIABLE || variable == shared)
			continue;
		if (!uses_variable(copy, variable))
			lacks_one = true;
		else if (shared)
			return true;
		else
			shared = variable;
	}
	return shared && !lacks_one;
}

/* A simple allocator may be copied whole, with no call left, so every function is decoded. */
static bool has_whole_copy(const struct ht_members *members, const struct ht_function_role *roles,
			   uint32_t entry)
{
	struct ht_function_bounds bounds = ht_code_graph_bounds(members->graph, entry);
	if (bounds.end - bounds.start > LARGEST_INLINED_BYTES)
		return false;
	struct ht_references original = ht_code_graph_references(members->graph, entry);
	for (uint32_t function = 0; function < members->graph->count; function++)
		if (is_programs(members, roles, function) &&
		    has_same_variables(original,
				       ht_code_graph_references(members->graph, function)))
			return true;
	return false;
}

bool ht_is_inlined(const struct ht_members *members, const struct ht_function_role *roles,
		   uint32_t entry)
{
	switch (members->family) {
	case HT_FAMILY_JEMALLOC:
		return has_inlined_fast_path(members, roles, entry);
	case HT_FAMILY_OTHER:
		return roles[entry].kind != HT_ENTRY_FREE && has_whole_copy(members, roles, entry);
	default:
		return false;
	}
}
