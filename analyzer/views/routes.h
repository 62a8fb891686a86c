/*
 * A stack's *route* is its site with what stands on either side of that. Finding it means climbing
 * the stack, which is the slowest part of most reports. So it is done once, on all cores, and the
 * views then work on the routes, which are far fewer than the stacks.
 */
#pragma once

#include "analyzer/fold/callers.h"

struct ht_route_sum {
	struct ht_route route;
	struct ht_costs costs;
	struct ht_block_counts blocks;
	/* For each cost, the first stack that has some of it, or UINT32_MAX. */
	uint32_t first_stacks[HT_COST_COUNT];
};

/* They are in the order of their first stacks. */
struct ht_routes {
	HT_ARRAY(struct ht_route_sum) all;
	uint32_t *of_stack; /* For each of the profile's stacks, an index into `all`. */
};

/* How much of each route is wanted. The rest of it stays 0. */
enum ht_route_detail {
	HT_ROUTE_SITE,
	HT_ROUTE_ORIGIN_AS_SITE,
	HT_ROUTE_WHOLE
};

void ht_routes_init(struct ht_routes *routes, struct ht_folding *folding,
		    enum ht_route_detail detail);
void ht_routes_deinit(struct ht_routes *routes);

static inline const struct ht_route *ht_route_of(const struct ht_routes *routes, size_t stack)
{
	return &routes->all.items[routes->of_stack[stack]].route;
}
