/*
 * Finds the functions that make up a built-in allocator, and which of them are its entry points.
 *
 * The *core* is the seeds, all that they refer to, and the functions that share a variable with
 * those. A member that is used from outside the core is a candidate, which the shim tries. If it is
 * no entry point, then it may be an inner function, so its callers nearby become members too. The
 * callers of an entry point are the program's, and the search stops at them.
 */
#pragma once

#include "preload/writer/finder/seeds.h"

enum ht_membership {
	HT_OUTSIDER,
	HT_CORE_MEMBER,
	/* It calls a member that is no entry point. Each further step outwards adds 1. */
	HT_OUTER_MEMBER,
};

struct ht_member {
	uint8_t membership;
	uint8_t named_kind;
	uint8_t kind; /* What a trial has shown. */
	bool was_tried;
	bool is_tried; /* With the present supplier. */
	bool is_seed;
	bool uses_message;
	bool is_below_message; /* It uses it, or is reached from a function that does. */
};

struct ht_members {
	struct ht_code_graph *graph;
	enum ht_allocator_family family;
	const struct ht_allocator_traits *traits;
	struct ht_member *of; /* By function. */
	HT_ARRAY(uint32_t) list;
	struct ht_index_map variables; /* Those that the seeds and their callees use. */
};

/* Sets the `kind` of each candidate. It does not return if that cannot be done. */
typedef void ht_candidate_trial(struct ht_entry_candidates *candidates);

/* Returns false if there are so many candidates that the allocator has no clear boundary. */
bool ht_find_members(struct ht_members *members, struct ht_code_graph *graph,
		     const struct ht_seeds *seeds, ht_candidate_trial *try_candidates);

bool ht_uses_core_variable(const struct ht_members *members, uint32_t function);

static inline bool ht_is_member(const struct ht_members *members, uint32_t function)
{
	return function != HT_NO_FUNCTION && members->of[function].membership != HT_OUTSIDER;
}
