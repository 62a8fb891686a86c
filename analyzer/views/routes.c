#include "analyzer/views/routes.h"

#include <sys/param.h>

#include "analyzer/base/jobs.h"
#include "analyzer/base/progress.h"

enum {
	STACKS_PER_JOB = 1 << 14,
	STACKS_PREFETCHED = 16
};

/* Set in a route's site if that is a lone frame, which is yet to be collapsed. */
#define IS_LONE UINT32_C(0x80000000)

struct route_table {
	struct ht_routes routes;
	struct ht_index_map by_hash; /* An index plus 1. */
};

struct route_search {
	struct ht_folding *folding;
	enum ht_route_detail detail;
	uint32_t *of_stack; /* In the table of its job, at first. */
	struct route_table *tables;
	_Atomic uint64_t stacks_done;
};

/* The origin, or the wrapper if the site is the origin itself. 0 if it has neither. */
static uint32_t allocating_function(struct ht_folding *folding, uint32_t trace,
				    const struct ht_route *route, struct ht_ascent above)
{
	if (!(folding->contexts[trace] & HT_HAS_OWN_SOURCE))
		return route->via;
	struct ht_ascent ascent;
	uint32_t origin = ht_folding_origin(folding, trace, &ascent);
	bool is_below = ascent.trace > above.trace ||
			(ascent.trace == above.trace && ascent.taken < above.taken);
	return is_below && origin != route->site && !ht_is_own_line(ht_span_at(folding, origin))
		       ? ht_span_at(folding, origin)->function
		       : route->via;
}

/* It leaves the folding unchanged, which only the collapsing of a lone frame would not. */
static struct ht_route find_route(const struct route_search *search, uint32_t trace)
{
	struct ht_folding *folding = search->folding;
	if (ht_folding_is_lone(folding, trace))
		return (struct ht_route){ .site = ht_folding_lone_frame(folding, trace) | IS_LONE };
	struct ht_ascent ascent;
	struct ht_route route = { .site = search->detail == HT_ROUTE_ORIGIN_AS_SITE
						  ? ht_folding_origin(folding, trace, &ascent)
						  : ht_folding_site(folding, trace, &ascent) };
	if (search->detail != HT_ROUTE_WHOLE)
		return route;
	route.via = ht_folding_via(folding, trace, route.site, ascent);
	route.allocator = allocating_function(folding, trace, &route, ascent);
	for (uint32_t i = 0, span = route.site; i < HT_SITE_CALLERS && span; i++)
		span = route.callers[i] = ht_next_caller(folding, &ascent, span);
	return route;
}

HT_ALWAYS_INLINE uint32_t index_of(struct route_table *table, const struct ht_route *route)
{
	uint64_t key = ht_route_hash(route);
	for (uint32_t number; (number = ht_index_map_get(&table->by_hash, key)); key++)
		if (!memcmp(&table->routes.all.items[number - 1].route, route, sizeof(*route)))
			return number - 1;
	struct ht_route_sum sum = { .route = *route };
	memset(sum.first_stacks, UINT8_MAX, sizeof(sum.first_stacks));
	ht_push(&table->routes.all, sum);
	ht_map_put(&table->by_hash, key, table->routes.all.count);
	return (uint32_t)table->routes.all.count - 1;
}

static size_t end_of_job(const struct route_search *search, size_t job)
{
	return MIN((job + 1) * STACKS_PER_JOB, search->folding->profile->stacks.count);
}

static void search_stacks(void *context, size_t job)
{
	struct route_search *search = context;
	const struct ht_stacks *stacks = &search->folding->profile->stacks;
	struct route_table table = { 0 };
	size_t first = job * STACKS_PER_JOB, end = end_of_job(search, job);
	for (size_t i = first; i < end; i++) {
		const struct ht_stack *stack = &stacks->items[i];
		if (i + STACKS_PREFETCHED < end)
			__builtin_prefetch(&stack[STACKS_PREFETCHED]);
		struct ht_route route = find_route(search, stack->trace);
		search->of_stack[i] = index_of(&table, &route);
		struct ht_route_sum *sum = &table.routes.all.items[search->of_stack[i]];
#pragma GCC unroll 7
		for (enum ht_cost cost = 0; cost < HT_COST_COUNT; cost++) {
			int64_t amount = ht_stack_cost(stacks, stack, cost);
			sum->costs.of[cost] += amount;
			sum->first_stacks[cost] =
				MIN(sum->first_stacks[cost], (uint32_t)i | -(uint32_t)!amount);
		}
		ht_block_counts_add_stack(&sum->blocks, stacks, stack);
	}
	ht_index_map_deinit(&table.by_hash);
	search->tables[job] = table;
	search->stacks_done += end - first;
}

static void merge_job(struct route_search *search, size_t job, struct route_table *whole)
{
	struct ht_routes *part = &search->tables[job].routes;
	HT_AUTO_FREE uint32_t *indices = ht_new(uint32_t, part->all.count);
	ht_for_each (added, &part->all) {
		if (added->route.site & IS_LONE)
			added->route.site = ht_folding_collapse(
				search->folding, added->route.site & ~IS_LONE, false);
		uint32_t index = indices[added - part->all.items] = index_of(whole, &added->route);
		struct ht_route_sum *sum = &whole->routes.all.items[index];
		ht_costs_add(&sum->costs, &added->costs, 1);
		ht_block_counts_add(&sum->blocks, added->blocks, 1);
		for (int cost = 0; cost < HT_COST_COUNT; cost++)
			sum->first_stacks[cost] =
				MIN(sum->first_stacks[cost], added->first_stacks[cost]);
	}
	for (size_t i = job * STACKS_PER_JOB, end = end_of_job(search, job); i < end; i++)
		search->of_stack[i] = indices[search->of_stack[i]];
	free(part->all.items);
}

void ht_routes_init(struct ht_routes *routes, struct ht_folding *folding,
		    enum ht_route_detail detail)
{
	size_t count = folding->profile->stacks.count, jobs = howmany(count, STACKS_PER_JOB);
	struct route_search search = { .folding = folding,
				       .detail = detail,
				       .of_stack = ht_new(uint32_t, count),
				       .tables = ht_new(struct route_table, jobs) };
	HT_PHASE(.action = "finding the sites", .done = &search.stacks_done, .total = count);
	ht_run_jobs(jobs, search_stacks, &search);
	struct route_table whole = { .routes.of_stack = search.of_stack };
	for (size_t job = 0; job < jobs; job++)
		merge_job(&search, job, &whole);
	ht_index_map_deinit(&whole.by_hash);
	free(search.tables);
	*routes = whole.routes;
}

void ht_routes_deinit(struct ht_routes *routes)
{
	free(routes->all.items);
	free(routes->of_stack);
	*routes = (struct ht_routes){ 0 };
}
