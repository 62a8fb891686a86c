#include "analyzer/views/sites.h"

#include <inttypes.h>

#include "analyzer/base/progress.h"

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
	_Atomic uint64_t done = 0;
	HT_PHASE(.action = "finding the sites", .done = &done, .total = stacks->count);
	for (size_t i = 0; i < stacks->count; i++) {
		ht_progress_set(&done, i);
		struct ht_ascent ascent;
		uint32_t span = blame(folding, stacks->items[i].trace, &ascent);
		ht_extend(&by_span, (size_t)span + 1);
		if (!sites->all.count || !by_span.items[span]) {
			ht_push(&sites->all, (struct ht_site){ .span = span });
			by_span.items[span] = (uint32_t)sites->all.count;
		}
		sites->of_stack[i] = by_span.items[span] - 1;
		struct ht_site *site = &sites->all.items[sites->of_stack[i]];
		ht_costs_add_stack(&site->costs, stacks, &stacks->items[i]);
		ht_block_counts_add_stack(&site->blocks, stacks, &stacks->items[i]);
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

void ht_rankings_add_contexts(const struct ht_sites *sites, struct ht_ranking *rankings,
			      size_t count)
{
	/* For each site, a bit for each cost by which it is ranked. */
	HT_AUTO_FREE uint8_t *ranked_by = ht_new(uint8_t, sites->all.count);
	for (size_t i = 0; i < count; i++)
		ht_for_each (ranked, &rankings[i])
			ranked_by[ranked->site - sites->all.items] |= 1 << rankings[i].cost;
	struct ht_call_paths paths = { 0 };
	const struct ht_stacks *stacks = &sites->folding->profile->stacks;
	for (size_t i = 0; i < stacks->count; i++) {
		const struct ht_stack *stack = &stacks->items[i];
		unsigned costs = ranked_by[sites->of_stack[i]];
		while (costs && !ht_stack_cost(stacks, stack, (enum ht_cost)__builtin_ctz(costs)))
			costs &= costs - 1;
		if (!costs)
			continue;
		struct ht_costs own = ht_stack_costs(stacks, stack);
		ht_call_paths_add(&paths, sites->folding, sites->of_stack[i], stack->trace, &own);
	}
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
