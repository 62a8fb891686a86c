#include "preload/writer/finder/roles.h"

#include "preload/writer/finder/memory.h"
#include "preload/writer/finder/prologue.h"

enum {
	MAX_CLIENT_DEPTH = 3,
	MAX_UNUSED_DEPTH = 8,
};

/* What the walks over the graph have found out about a function. */
enum function_mark {
	IS_EXPOSED = 1 << 0, /* The program can reach it, other than through an entry point. */
	IS_ASKED_IF_UNUSED = 1 << 1,
	IS_IN_USE = 1 << 2,
	IS_BELOW_ENTRY = 1 << 3,
	IS_ABOVE_SLOW_PATH = 1 << 4,
};

struct role_search {
	const struct ht_members *members;
	struct ht_code_graph *graph;
	struct ht_function_role *roles;
	uint8_t *marks;
};

/* Returns false if it had that mark already. */
static bool mark(struct role_search *search, uint32_t function, enum function_mark bit)
{
	bool is_new = !(search->marks[function] & bit);
	search->marks[function] |= bit;
	return is_new;
}

static bool is_like(enum ht_entry_kind kind, enum ht_entry_kind other)
{
	return kind && (kind == HT_ENTRY_FREE) == (other == HT_ENTRY_FREE);
}

/*
 * How many calls lead from the function to another that is like `kind`, through no member. It is 0
 * if there is no such way.
 */
static unsigned distance_to_entry(const struct role_search *search, uint32_t function,
				  enum ht_entry_kind kind, unsigned depth)
{
	struct ht_references references = ht_code_graph_references(search->graph, function);
	unsigned distance = 0;
	for (size_t i = 0; distance < 2 && i < references.count; i++) {
		uint32_t callee = references.items[i].function;
		if (!ht_reference_is_branch(&references.items[i]) || callee == function)
			continue;
		if (ht_is_member(search->members, callee))
			distance |= is_like(search->members->of[callee].kind, kind);
		else if (depth < MAX_CLIENT_DEPTH &&
			 distance_to_entry(search, callee, kind, depth + 1))
			distance = 2;
	}
	return distance;
}

/*
 * A *client* passes its trial by calling an entry point, and is better seen through that call: it
 * may change the size or the address, as __cxa_allocate_exception does. An entry point that calls
 * another has a fast path too, which uses the thread's cache. A name vouches for a function, but is
 * no help if the function cannot be redirected, or if it calls through what the program calls too.
 */
static bool is_client(const struct role_search *search, uint32_t function)
{
	const struct ht_member *member = &search->members->of[function];
	if (ht_code_graph_uses_thread_locals(search->graph, function))
		return false;
	unsigned distance = distance_to_entry(search, function, member->kind, 1);
	struct ht_moved_code moved;
	if (distance == 1 && member->named_kind)
		return !ht_move_prologue(search->graph->binary,
					 ht_code_graph_bounds(search->graph, function), &moved);
	return distance;
}

/*
 * Such as jemalloc's a0malloc, which serves the allocator's own data. tcmalloc's message may be
 * inlined into an entry point, which its use of the thread's cache then shows.
 */
static bool is_internal(const struct role_search *search, uint32_t function)
{
	const struct ht_members *members = search->members;
	if (!members->of[function].is_below_message || members->of[function].named_kind)
		return false;
	return members->family == HT_FAMILY_JEMALLOC ||
	       (members->family == HT_FAMILY_TCMALLOC &&
		!ht_code_graph_uses_thread_locals(search->graph, function));
}

/* Unless the linker has dropped them, a library has many functions that nothing leads to. */
static bool is_in_use(struct role_search *search, uint32_t function, unsigned depth)
{
	if (function == HT_NO_FUNCTION || depth == MAX_UNUSED_DEPTH)
		return true;
	struct ht_users users = ht_code_graph_users(search->graph, function);
	if (mark(search, function, IS_ASKED_IF_UNUSED))
		for (size_t i = 0; i < users.count && !(search->marks[function] & IS_IN_USE); i++)
			if (is_in_use(search, users.items[i], depth + 1))
				mark(search, function, IS_IN_USE);
	return search->marks[function] & IS_IN_USE;
}

static bool is_used_by_program(struct role_search *search, uint32_t function, bool or_by_anyone)
{
	struct ht_users users = ht_code_graph_users(search->graph, function);
	for (size_t i = 0; i < users.count; i++)
		if (users.items[i] == HT_NO_FUNCTION
			    ? or_by_anyone
			    : !ht_is_member(search->members, users.items[i]) &&
				      is_in_use(search, users.items[i], 0))
			return true;
	return false;
}

static void expose(struct role_search *search, uint32_t function)
{
	if (!ht_is_member(search->members, function) || search->roles[function].kind ||
	    !mark(search, function, IS_EXPOSED))
		return;
	struct ht_references references = ht_code_graph_references(search->graph, function);
	for (size_t i = 0; i < references.count; i++)
		expose(search, references.items[i].function);
}

/*
 * It stops at what the program may call too, such as a handler for running out of memory. Only a
 * layered allocator exports its inner functions.
 */
static void add_own(struct role_search *search, uint32_t function)
{
	search->roles[function].is_own = true;
	struct ht_references references = ht_code_graph_references(search->graph, function);
	for (size_t i = 0; i < references.count; i++) {
		uint32_t used = references.items[i].function;
		if (used != HT_NO_FUNCTION && !search->roles[used].is_own &&
		    !is_used_by_program(search, used, !search->members->traits->is_layered))
			add_own(search, used);
	}
}

/*
 * Marks the functions on the ways from here down to the slow path. If the program calls one, that
 * is for mi_heap_malloc or the like, which no trial can call, or for an inlined mi_malloc.
 */
static bool lay_tripwires(struct role_search *search, uint32_t function)
{
	if (!ht_is_member(search->members, function))
		return false;
	if (search->members->of[function].uses_message) {
		mark(search, function, IS_ABOVE_SLOW_PATH);
	} else if (mark(search, function, IS_BELOW_ENTRY)) {
		struct ht_references references = ht_code_graph_references(search->graph, function);
		for (size_t i = 0; i < references.count; i++)
			if (ht_reference_is_branch(&references.items[i]) &&
			    search->members->of[references.items[i].function].kind !=
				    HT_ENTRY_FREE &&
			    lay_tripwires(search, references.items[i].function))
				mark(search, function, IS_ABOVE_SLOW_PATH);
	}
	bool leads_there = search->marks[function] & IS_ABOVE_SLOW_PATH;
	search->roles[function].is_tripwire |= leads_there && !search->members->of[function].kind;
	return leads_there;
}

struct ht_function_role *ht_assign_roles(const struct ht_members *members)
{
	uint32_t count = members->graph->count;
	struct ht_function_role *roles = ht_finder_zeros(count, sizeof(*roles));
	struct role_search search = { members, members->graph, roles, ht_finder_zeros(count, 1) };
	const uint32_t *first = members->list.items, *end = first + members->list.count;

	for (const uint32_t *function = first; function < end; function++) {
		const struct ht_member *member = &members->of[*function];
		if (member->kind && !is_internal(&search, *function) &&
		    !is_client(&search, *function))
			roles[*function].kind = member->kind;
		roles[*function].is_tripwire =
			member->named_kind && member->is_tried && !member->kind;
	}
	for (const uint32_t *function = first; function < end; function++)
		if (is_used_by_program(&search, *function, true))
			expose(&search, *function);
	/* What is in the core and not exposed can run only from its constructors. */
	for (const uint32_t *function = first; function < end; function++) {
		enum ht_entry_kind kind = roles[*function].kind;
		if (kind || (members->traits->is_layered &&
			     members->of[*function].membership == HT_CORE_MEMBER &&
			     !(search.marks[*function] & IS_EXPOSED)))
			add_own(&search, *function);
		if (members->traits->is_layered && kind && kind != HT_ENTRY_FREE)
			lay_tripwires(&search, *function);
	}
	return roles;
}
