#include "analyzer/views/waste.h"

#include <sys/param.h>

enum {
	FEWEST_ENLARGEMENTS = 100,
	FEWEST_SHORT_LIVES = 10000,
	/* Short-lived blocks turn over at least this often. Fewer may only be of a short run. */
	LEAST_TURNOVER = 20
};

#define NOTABLE_SHARE 0.05

struct ht_waste ht_waste_of(const struct ht_profile *profile, const struct ht_site *site,
			    const struct ht_habits *habits)
{
	const int64_t *costs = site->costs.of;
	if (!habits->calls || profile->is_diff || costs[HT_COST_ALLOCATIONS] <= 0)
		return (struct ht_waste){ HT_WASTE_NONE, site, 0 };
	double calls = (double)costs[HT_COST_ALLOCATIONS];
	/* Blocks of random sizes that replace one another get smaller as often as larger. */
	double enlarging = MIN((double)habits->enlargements / (double)habits->calls, 1);
	if (enlarging >= 0.4 && enlarging * calls >= FEWEST_ENLARGEMENTS &&
	    habits->enlargements / 3 >= habits->reductions)
		return (struct ht_waste){ HT_WASTE_REGROWTH, site, enlarging };

	double short_lived = MIN((double)habits->short_lives / (double)habits->calls, 1);
	bool is_brief = profile->has_threads && short_lived >= 0.8 &&
			habits->most_live_bytes <= costs[HT_COST_ALLOCATED] / LEAST_TURNOVER;
	if (is_brief && calls >= FEWEST_SHORT_LIVES && (double)costs[HT_COST_TEMPORARY] < calls / 2)
		return (struct ht_waste){ HT_WASTE_SHORT_LIVES, site, short_lived };
	return (struct ht_waste){ HT_WASTE_NONE, site, 0 };
}

/* Regrowth also costs the copying of its bytes. */
static double importance(const struct ht_waste *waste, const struct ht_costs *totals)
{
	const int64_t *costs = waste->site->costs.of;
	double calls = (double)costs[HT_COST_ALLOCATIONS] /
		       (double)MAX(totals->of[HT_COST_ALLOCATIONS], 1);
	double bytes =
		(double)costs[HT_COST_ALLOCATED] / (double)MAX(totals->of[HT_COST_ALLOCATED], 1);
	return waste->share * (waste->kind == HT_WASTE_REGROWTH ? MAX(calls, bytes) : calls);
}

static int most_important_first(const void *a, const void *b, void *totals)
{
	int order = ht_compare(importance(b, totals), importance(a, totals));
	return order ? order
		     : ht_compare(((const struct ht_waste *)a)->site,
				  ((const struct ht_waste *)b)->site);
}

struct ht_wastes ht_wastes_find(const struct ht_sites *sites)
{
	const struct ht_profile *profile = sites->folding->profile;
	HT_AUTO_FREE struct ht_habits *habits = ht_new(struct ht_habits, sites->all.count);
	ht_for_each (entry, &profile->habits)
		ht_habits_add(&habits[sites->of_stack[entry->stack]], &entry->habits);
	struct ht_costs totals = profile->totals.costs;
	struct ht_wastes wastes = { 0 };
	for (size_t i = 0; i < sites->all.count; i++) {
		struct ht_waste waste = ht_waste_of(profile, &sites->all.items[i], &habits[i]);
		if (importance(&waste, &totals) >= NOTABLE_SHARE)
			ht_push(&wastes, waste);
	}
	ht_sort(&wastes, most_important_first, &totals);
	return wastes;
}
