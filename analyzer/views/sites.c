#include "analyzer/views/sites.h"

#include <inttypes.h>

const char *const ht_grouping_names[HT_GROUPING_COUNT] = {
	[HT_BY_NOTHING] = "",	   [HT_BY_CRATE] = "crate",	  [HT_BY_MODULE] = "module",
	[HT_BY_FILE] = "file",	   [HT_BY_FUNCTION] = "function", [HT_BY_SITE] = "site",
	[HT_BY_THREAD] = "thread", [HT_BY_PROCESS] = "process",
};

static void charge_stacks(struct ht_sites *sites, struct ht_folding *folding,
			  uint32_t (*blame)(struct ht_folding *, uint32_t trace,
					    struct ht_ascent *))
{
	const struct ht_stacks *stacks = &folding->profile->stacks;
	*sites = (struct ht_sites){ .folding = folding,
				    .of_stack = ht_new(uint32_t, stacks->count) };
	HT_ARRAY(uint32_t) by_span = { 0 }; /* An index plus 1. */
	for (size_t i = 0; i < stacks->count; i++) {
		struct ht_ascent ascent;
		uint32_t span = blame(folding, stacks->items[i].trace, &ascent);
		while (by_span.count <= span)
			ht_push(&by_span, 0);
		if (!by_span.items[span]) {
			ht_push(&sites->all, (struct ht_site){ .span = span });
			by_span.items[span] = (uint32_t)sites->all.count;
		}
		sites->of_stack[i] = by_span.items[span] - 1;
		struct ht_site *site = &sites->all.items[sites->of_stack[i]];
		ht_costs_add(&site->costs, &stacks->items[i].costs, 1);
		ht_block_counts_add(&site->blocks, stacks->items[i].blocks, 1);
	}
	free(by_span.items);
}

void ht_sites_init(struct ht_sites *sites, struct ht_folding *folding)
{
	charge_stacks(sites, folding, ht_folding_site);
}

void ht_sites_init_by_origin(struct ht_sites *sites, struct ht_folding *folding)
{
	charge_stacks(sites, folding, ht_folding_origin);
}

void ht_sites_deinit(struct ht_sites *sites)
{
	free(sites->all.items);
	free(sites->of_stack);
}

static int by_site_cost(const void *a, const void *b, void *cost)
{
	const struct ht_site *left = ((const struct ht_ranked_site *)a)->site;
	const struct ht_site *right = ((const struct ht_ranked_site *)b)->site;
	int order = ht_costs_order(&left->costs, &right->costs, *(enum ht_cost *)cost);
	return order ? order : ht_compare(left->span, right->span);
}

static void find_callers(const struct ht_sites *sites, enum ht_cost cost,
			 struct ht_ranking *ranking)
{
	HT_AUTO_FREE uint32_t *ranks = ht_new(uint32_t, sites->all.count); /* From 1. */
	for (uint32_t i = 0; i < ranking->count; i++)
		ranks[ranking->items[i].site - sites->all.items] = i + 1;
	struct ht_stack_shares shares = { 0 };
	const struct ht_stacks *stacks = &sites->folding->profile->stacks;
	for (size_t i = 0; i < stacks->count; i++) {
		uint32_t rank = ranks[sites->of_stack[i]];
		const struct ht_stack *stack = &stacks->items[i];
		if (rank && stack->costs.of[cost])
			ht_push(&shares, (struct ht_stack_share){ rank - 1, stack->trace,
								  stack->costs.of[cost] });
	}
	HT_AUTO_FREE struct ht_site_context *contexts =
		ht_new(struct ht_site_context, ranking->count);
	ht_find_contexts(sites->folding, &shares, contexts);
	for (size_t i = 0; i < ranking->count; i++)
		ranking->items[i].context = contexts[i];
	free(shares.items);
}

struct ht_ranking ht_sites_rank(const struct ht_sites *sites, enum ht_cost cost, size_t most,
				int64_t least)
{
	struct ht_ranking ranking = { 0 };
	ht_for_each (site, &sites->all)
		if (site->costs.of[cost])
			ht_push(&ranking, (struct ht_ranked_site){ .site = site });
	ht_sort(&ranking, by_site_cost, &cost);
	while (ranking.count &&
	       (ranking.count > most || llabs(ht_last(&ranking)->site->costs.of[cost]) < least)) {
		ranking.left_out++;
		ranking.left_out_cost += ranking.items[--ranking.count].site->costs.of[cost];
	}
	if (ranking.count)
		find_callers(sites, cost, &ranking);
	return ranking;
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
