#include "analyzer/views/sites.h"

#include <inttypes.h>

const char *const ht_grouping_names[HT_GROUPING_COUNT] = {
	[HT_BY_NOTHING] = "",	   [HT_BY_CRATE] = "crate",	  [HT_BY_MODULE] = "module",
	[HT_BY_FILE] = "file",	   [HT_BY_FUNCTION] = "function", [HT_BY_SITE] = "site",
	[HT_BY_THREAD] = "thread", [HT_BY_PROCESS] = "process",
};

static void charge_stacks(struct ht_sites *sites, struct ht_folding *folding,
			  enum ht_route_detail detail)
{
	size_t count = folding->profile->stacks.count;
	*sites = (struct ht_sites){ .folding = folding, .of_stack = ht_new(uint32_t, count) };
	struct ht_routes *routes = &sites->routes;
	ht_routes_init(routes, folding, detail);
	HT_AUTO_FREE uint32_t *by_span =
		ht_new(uint32_t, folding->spans.count); /* An index plus 1. */
	HT_AUTO_FREE uint32_t *by_route = ht_new(uint32_t, routes->all.count);
	ht_for_each (sum, &routes->all) {
		uint32_t *number = &by_span[sum->route.site];
		if (!sites->all.count || !*number) {
			ht_push(&sites->all, (struct ht_site){ .span = sum->route.site });
			*number = (uint32_t)sites->all.count;
		}
		by_route[sum - routes->all.items] = *number - 1;
		ht_costs_add(&sites->all.items[*number - 1].costs, &sum->costs, 1);
		ht_block_counts_add(&sites->all.items[*number - 1].blocks, sum->blocks, 1);
	}
	for (size_t i = 0; i < count; i++)
		sites->of_stack[i] = by_route[routes->of_stack[i]];
	if (detail != HT_ROUTE_WHOLE)
		ht_routes_deinit(routes);
}

void ht_sites_init(struct ht_sites *sites, struct ht_folding *folding)
{
	charge_stacks(sites, folding, HT_ROUTE_SITE);
}

void ht_sites_init_by_origin(struct ht_sites *sites, struct ht_folding *folding)
{
	charge_stacks(sites, folding, HT_ROUTE_ORIGIN_AS_SITE);
}

void ht_sites_init_with_routes(struct ht_sites *sites, struct ht_folding *folding)
{
	charge_stacks(sites, folding, HT_ROUTE_WHOLE);
}

void ht_sites_deinit(struct ht_sites *sites)
{
	free(sites->all.items);
	free(sites->of_stack);
	ht_routes_deinit(&sites->routes);
}

static int by_site_cost(const void *a, const void *b, void *cost)
{
	const struct ht_site *left = ((const struct ht_ranked_site *)a)->site;
	const struct ht_site *right = ((const struct ht_ranked_site *)b)->site;
	int order = ht_costs_order(&left->costs, &right->costs, *(enum ht_cost *)cost);
	return order ? order : ht_compare(left->span, right->span);
}

static int ascending(const void *a, const void *b, void *context)
{
	(void)context;
	return ht_compare(*(const uint32_t *)a, *(const uint32_t *)b);
}

/*
 * ranked_by has a bit for each cost by which a site is ranked. Among equal callers the first wins,
 * so the paths are in the order of their first stacks with such a cost.
 */
static struct ht_call_paths paths_of_ranked(const struct ht_sites *sites, const uint8_t *ranked_by)
{
	HT_ARRAY(uint32_t) firsts = { 0 };
	ht_for_each (sum, &sites->routes.all) {
		uint32_t first = UINT32_MAX;
		for (int cost = 0; cost < HT_COST_COUNT; cost++) {
			uint32_t stack = sum->first_stacks[cost];
			if (stack < first && ranked_by[sites->of_stack[stack]] & 1 << cost)
				first = stack;
		}
		if (first != UINT32_MAX)
			ht_push(&firsts, first);
	}
	ht_sort(&firsts, ascending, NULL);
	struct ht_call_paths paths = { 0 };
	ht_for_each (stack, &firsts) {
		const struct ht_route_sum *sum =
			&sites->routes.all.items[sites->routes.of_stack[*stack]];
		ht_call_paths_add(&paths, sites->of_stack[*stack], &sum->route, &sum->costs);
	}
	free(firsts.items);
	return paths;
}

void ht_rankings_add_contexts(const struct ht_sites *sites, struct ht_ranking *rankings,
			      size_t count)
{
	HT_AUTO_FREE uint8_t *ranked_by = ht_new(uint8_t, sites->all.count);
	for (size_t i = 0; i < count; i++)
		ht_for_each (ranked, &rankings[i])
			ranked_by[ranked->site - sites->all.items] |= 1 << rankings[i].cost;
	struct ht_call_paths paths = paths_of_ranked(sites, ranked_by);
	for (size_t i = 0; i < count; i++) {
		HT_AUTO_FREE struct ht_site_context *contexts =
			ht_find_contexts(&paths, rankings[i].cost, sites->all.count);
		ht_for_each (ranked, &rankings[i])
			ranked->context = contexts[ranked->site - sites->all.items];
	}
	ht_call_paths_deinit(&paths);
}

struct ht_ranking ht_sites_rank(const struct ht_sites *sites, enum ht_cost cost, size_t most,
				int64_t least)
{
	struct ht_ranking ranking = { .cost = cost };
	ht_for_each (site, &sites->all)
		if (site->costs.of[cost])
			ht_push(&ranking, (struct ht_ranked_site){ .site = site });
	ht_sort(&ranking, by_site_cost, &cost);
	while (ranking.count &&
	       (ranking.count > most || llabs(ht_last(&ranking)->site->costs.of[cost]) < least)) {
		ranking.left_out++;
		ranking.left_out_cost += ranking.items[--ranking.count].site->costs.of[cost];
	}
	return ranking;
}

void ht_ranking_include_direct(struct ht_ranking *ranking)
{
	for (size_t i = 0; i < ranking->count + ranking->left_out; i++) {
		struct ht_ranked_site found = ranking->items[i];
		if (found.site->blocks.unreachable == found.site->blocks.indirect.blocks)
			continue;
		if (i < ranking->count)
			return;
		ranking->items[i] = ranking->items[ranking->count];
		ranking->items[ranking->count++] = found;
		ranking->left_out--;
		ranking->left_out_cost -= found.site->costs.of[ranking->cost];
		return;
	}
}

static void add_to_group(struct ht_groups *groups, struct ht_index_map *known,
			 struct ht_group group)
{
	uint64_t key = group.span ? group.span : (uintptr_t)group.name;
	uint32_t index = ht_index_map_get(known, key);
	if (index) {
		ht_costs_add(&groups->items[index - 1].costs, &group.costs, 1);
		groups->items[index - 1].is_inferred |= group.is_inferred;
	} else if (!ht_costs_are_zero(&group.costs)) {
		ht_push(groups, group);
		ht_map_put(known, key, groups->count);
	}
}

static struct ht_group group_of_site(const struct ht_folding *folding, const struct ht_site *site,
				     enum ht_grouping by)
{
	const struct ht_span *span = ht_span_at(folding, site->span);
	struct ht_group group = { .costs = site->costs, .name = span->name };
	if (by == HT_BY_FUNCTION || by == HT_BY_SITE)
		group.span = by == HT_BY_SITE ? site->span : span->function;
	else if (span->kind == HT_SPAN_FRAME)
		group.name = by == HT_BY_CRATE	? span->crate
			     : by == HT_BY_FILE ? span->file
						: span->module;
	group.is_inferred =
		(span->flags & HT_SPAN_IS_INFERRED) &&
		(by == HT_BY_FILE || (by == HT_BY_CRATE && (span->flags & HT_SPAN_IS_UNNAMED)));
	if (!*group.name)
		group.name = by == HT_BY_CRATE	? "[no crate]"
			     : by == HT_BY_FILE ? "[no file]"
						: "[no module]";
	return group;
}

/* Across recordings, threads are the same if their numbers and names are. */
static struct ht_group group_of_thread(struct ht_folding *folding, const struct ht_thread *thread)
{
	const struct ht_profile *profile = folding->profile;
	struct ht_text label = { 0 };
	const char *name = ht_profile_string(profile, thread->name);
	if (!profile->has_threads)
		ht_text_printf(&label, "[all threads]");
	else
		ht_text_printf(&label, "%" PRIu32 " %s", thread->number,
			       *name		     ? name
			       : thread->number == 1 ? "main"
						     : "[unnamed]");
	uint32_t string = ht_pool_add(folding->strings, ht_slice_of(ht_text_string(&label)));
	ht_text_deinit(&label);
	return (struct ht_group){ .costs = thread->costs,
				  .name = ht_pool_string(folding->strings, string) };
}

static int by_group_cost(const void *a, const void *b, void *cost)
{
	const struct ht_group *left = a;
	const struct ht_group *right = b;
	int order = ht_costs_order(&left->costs, &right->costs, *(enum ht_cost *)cost);
	return order ? order : strverscmp(left->name, right->name);
}

struct ht_groups ht_sites_group(const struct ht_sites *sites, enum ht_grouping by,
				enum ht_cost order)
{
	const struct ht_profile *profile = sites->folding->profile;
	struct ht_groups groups = { 0 };
	struct ht_index_map known = { 0 };
	struct ht_sites origins = { 0 };
	if (by == HT_BY_CRATE || by == HT_BY_MODULE) {
		ht_sites_init_by_origin(&origins, sites->folding);
		sites = &origins;
	}
	if (by == HT_BY_THREAD)
		ht_for_each (thread, &profile->threads)
			add_to_group(&groups, &known, group_of_thread(sites->folding, thread));
	else
		ht_for_each (site, &sites->all)
			add_to_group(&groups, &known, group_of_site(sites->folding, site, by));
	ht_sites_deinit(&origins);
	ht_index_map_deinit(&known);
	ht_sort(&groups, by_group_cost, &order);
	return groups;
}
