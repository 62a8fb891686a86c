/* What stands on either side of a site: its largest callers, and the function that it allocates
 * through. */
#pragma once

#include "analyzer/fold/blame.h"

enum {
	HT_SITE_CALLERS = 2
};

/* A span with its part of some amount. Span 0 stands for none. */
struct ht_span_share {
	uint32_t span;
	int64_t amount;
	bool has_rivals; /* Other spans have a part too. */
};

struct ht_site_context {
	struct ht_span_share via;
	/* The largest caller, and then the largest caller of that one. */
	struct ht_span_share callers[HT_SITE_CALLERS];
};

/* See views/routes.h. These are spans, or 0. */
struct ht_route {
	uint32_t site;
	uint32_t via;
	uint32_t allocator; /* The function of the origin if that is below the site, or else `via`.
			     */
	uint32_t callers[HT_SITE_CALLERS];
};

static inline uint64_t ht_route_hash(const struct ht_route *route)
{
	_Static_assert(HT_SITE_CALLERS == 2, "the hash has both callers");
	return ht_hash_word(ht_pair(route->site, route->via ^ route->allocator << 16)) ^
	       ht_pair(route->callers[0], route->callers[1]);
}

/* The stacks of one row of a report that have the same route. */
struct ht_call_path {
	uint32_t row;
	struct ht_route route;
	struct ht_costs costs;
};

/* Zero-initialise it. */
struct ht_call_paths {
	struct ht_call_path *items;
	size_t count;
	size_t capacity;
	struct ht_index_map by_hash; /* An index plus 1. */
};

/* The stacks of a row must have the same site. */
void ht_call_paths_add(struct ht_call_paths *paths, uint32_t row, const struct ht_route *route,
		       const struct ht_costs *costs);
void ht_call_paths_deinit(struct ht_call_paths *paths);
/* Returns the context of each row by one of the costs. The caller frees them. */
struct ht_site_context *ht_find_contexts(const struct ht_call_paths *paths, enum ht_cost cost,
					 size_t rows);

/* Returns the next caller that is worth showing, or 0. `callee` is the span that it calls. */
uint32_t ht_next_caller(const struct ht_folding *folding, struct ht_ascent *ascent,
			uint32_t callee);
