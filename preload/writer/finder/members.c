#include "preload/writer/finder/members.h"

#include "preload/writer/finder/memory.h"

enum {
	/*
	 * A linker keeps a library's functions together, so a caller is this near to some member.
	 */
	NEARBY_FUNCTIONS = 48,
	/* Unless it sorts them by a profile. So all callers are looked at if there are few. */
	FEW_USERS = 64,
	MAX_LAYERS = 10,
	/* A function with more users is no inner one, whatever its trial has shown. */
	MAX_INNER_USERS = 256,
};

static void add_member(struct ht_members *members, uint32_t function, unsigned membership)
{
	members->of[function].membership = (uint8_t)membership;
	ht_finder_needs(ht_array_push(&members->list, function));
}

static void add_with_callees(struct ht_members *members, uint32_t function, bool is_below_message)
{
	if (ht_is_member(members, function))
		return;
	add_member(members, function, HT_CORE_MEMBER);
	members->of[function].is_below_message = is_below_message;
	struct ht_references references = ht_code_graph_references(members->graph, function);
	for (size_t i = 0; i < references.count; i++) {
		struct ht_reference reference = references.items[i];
		if (reference.kind == HT_REFERENCE_VARIABLE)
			ht_finder_needs(ht_index_map_put(&members->variables, reference.target, 1));
		else
			add_with_callees(members, reference.function, is_below_message);
	}
}

static void add_core(struct ht_members *members)
{
	for (uint32_t function = 0; function < members->graph->count; function++)
		if (members->of[function].uses_message)
			add_with_callees(members, function, true);
	for (uint32_t function = 0; function < members->graph->count; function++)
		if (members->of[function].is_seed)
			add_with_callees(members, function, false);
}

static bool is_near_member(const struct ht_members *members, uint32_t function)
{
	uint32_t other = function > NEARBY_FUNCTIONS ? function - NEARBY_FUNCTIONS : 0;
	for (; other <= function + NEARBY_FUNCTIONS && other < members->graph->count; other++)
		if (ht_is_member(members, other))
			return true;
	return false;
}

static bool is_inner_function(const struct ht_members *members, uint32_t function)
{
	const struct ht_member *member = &members->of[function];
	unsigned max_steps = members->traits->is_layered ? MAX_LAYERS : 1;
	return member->is_tried && member->kind == HT_ENTRY_UNKNOWN &&
	       member->membership < HT_CORE_MEMBER + max_steps &&
	       ht_code_graph_users(members->graph, function).count <= MAX_INNER_USERS;
}

bool ht_uses_core_variable(const struct ht_members *members, uint32_t function)
{
	struct ht_references references = ht_code_graph_references(members->graph, function);
	for (size_t i = 0; i < references.count; i++)
		if (references.items[i].kind == HT_REFERENCE_VARIABLE &&
		    ht_index_map_get(&members->variables, references.items[i].target))
			return true;
	return false;
}

static bool branches_to(const struct ht_members *members, uint32_t function, uint32_t target)
{
	struct ht_references references = ht_code_graph_references(members->graph, function);
	for (size_t i = 0; i < references.count; i++)
		if (references.items[i].function == target &&
		    ht_reference_is_branch(&references.items[i]))
			return true;
	return false;
}

static void consider_user(struct ht_members *members, uint32_t user, uint32_t used, bool has_few)
{
	bool is_near = is_near_member(members, user);
	if ((is_near || has_few) && ht_uses_core_variable(members, user))
		add_member(members, user, HT_CORE_MEMBER);
	else if (is_near && is_inner_function(members, used) && branches_to(members, user, used))
		add_member(members, user, members->of[used].membership + 1u);
}

/* A new member can bring others within reach, so this repeats until there is none. */
static void add_users(struct ht_members *members)
{
	for (size_t before = 0; before != members->list.count;) {
		before = members->list.count;
		for (size_t i = 0; i < members->list.count; i++) {
			uint32_t used = members->list.items[i];
			struct ht_users users = ht_code_graph_users(members->graph, used);
			for (size_t j = 0; j < users.count; j++)
				if (users.items[j] != HT_NO_FUNCTION &&
				    !ht_is_member(members, users.items[j]))
					consider_user(members, users.items[j], used,
						      users.count <= FEW_USERS);
		}
	}
}

static bool needs_trial(const struct ht_members *members, uint32_t function)
{
	struct ht_users users = ht_code_graph_users(members->graph, function);
	if (members->of[function].is_tried)
		return false;
	for (size_t i = 0; i < users.count; i++)
		if (users.items[i] == HT_NO_FUNCTION || members->of[function].named_kind ||
		    members->of[users.items[i]].membership != HT_CORE_MEMBER)
			return true;
	return false;
}

static bool list_candidates(const struct ht_members *members, struct ht_entry_candidates *ret)
{
	ret->count = 0;
	for (size_t i = 0; i < members->list.count; i++) {
		uint32_t function = members->list.items[i];
		if (!needs_trial(members, function))
			continue;
		if (ret->count == HT_MAX_CANDIDATES)
			return false;
		ret->items[ret->count++] = (struct ht_entry_candidate){
			.function = ht_code_graph_print(members->graph, function),
			.named_kind = members->of[function].named_kind,
			.kind = members->of[function].kind,
			.was_tried = members->of[function].was_tried,
		};
	}
	return true;
}

static void take_results(struct ht_members *members, const struct ht_entry_candidates *candidates)
{
	for (size_t i = 0; i < candidates->count; i++) {
		struct ht_entry_candidate candidate = candidates->items[i];
		struct ht_member *member = &members->of[ht_code_graph_function_at(
			members->graph, candidate.function.start)];
		member->was_tried = member->is_tried = true;
		member->kind = candidate.kind;
	}
}

/*
 * What is below the message may be an allocator for the library's own data, whose blocks no free
 * takes. So that is the last choice, and a function with a name is the first.
 */
static unsigned rank_as_supplier(const struct ht_members *members, uint32_t function)
{
	if (function == HT_NO_FUNCTION || members->of[function].kind != HT_ENTRY_MALLOC)
		return 0;
	return members->of[function].named_kind		? 3
	       : members->of[function].is_below_message ? 1
							: 2;
}

static uint32_t choose_supplier(const struct ht_members *members, uint32_t best)
{
	for (size_t i = 0; i < members->list.count; i++)
		if (rank_as_supplier(members, members->list.items[i]) >
		    rank_as_supplier(members, best))
			best = members->list.items[i];
	return best;
}

static bool needs_no_block(enum ht_entry_kind kind)
{
	return kind == HT_ENTRY_MALLOC || kind == HT_ENTRY_VALLOC || kind == HT_ENTRY_CALLOC;
}

/* Any function that failed may pass with these blocks, and its callers are then no members. */
static void start_again(struct ht_members *members)
{
	for (uint32_t function = 0; function < members->graph->count; function++) {
		struct ht_member *member = &members->of[function];
		member->membership = HT_OUTSIDER;
		member->is_tried = needs_no_block(member->kind);
		if (!member->is_tried && member->kind != HT_ENTRY_MEMALIGN)
			member->kind = HT_ENTRY_UNKNOWN;
	}
	members->list.count = 0;
	add_core(members);
}

bool ht_find_members(struct ht_members *members, struct ht_code_graph *graph,
		     const struct ht_seeds *seeds, ht_candidate_trial *try_candidates)
{
	*members = (struct ht_members){ .graph = graph,
					.family = seeds->family,
					.traits = seeds->traits,
					.of = ht_finder_zeros(graph->count, sizeof(*members->of)) };
	for (size_t i = 0; i < seeds->list.count; i++) {
		struct ht_seed seed = seeds->list.items[i];
		members->of[seed.function].is_seed |= seed.is_certain;
		members->of[seed.function].uses_message |= !seed.named_kind;
		if (seed.named_kind)
			members->of[seed.function].named_kind = (uint8_t)seed.named_kind;
	}
	add_core(members);

	static struct ht_entry_candidates candidates;
	for (uint32_t supplier = HT_NO_FUNCTION;;) {
		add_users(members);
		uint32_t chosen = choose_supplier(members, supplier);
		if (chosen != supplier) {
			supplier = chosen;
			candidates.supplier = (uint32_t)ht_code_graph_bounds(graph, supplier).start;
			start_again(members);
			continue;
		}
		if (!list_candidates(members, &candidates))
			return false;
		if (!candidates.count)
			return true;
		try_candidates(&candidates);
		take_results(members, &candidates);
	}
}
