#include "analyzer/profile/costs.h"

#include "analyzer/base/alloc.h"

const struct ht_cost_info ht_cost_infos[HT_COST_COUNT] = {
	[HT_COST_PEAK] = { "peak", "peak_bytes", true },
	[HT_COST_ALLOCATIONS] = { "allocations", "allocations", false },
	[HT_COST_ALLOCATED] = { "allocated", "allocated_bytes", true },
	[HT_COST_TEMPORARY] = { "temporary", "temporary", false },
	[HT_COST_TEMPORARY_BYTES] = { "temporary-bytes", "temporary_bytes", true },
	[HT_COST_LEAKED] = { "leaked", "leaked_bytes", true },
	[HT_COST_UNREACHABLE] = { "unreachable", "unreachable_bytes", true },
};

int ht_costs_order(const struct ht_costs *a, const struct ht_costs *b, enum ht_cost first)
{
	int order = ht_compare(llabs(b->of[first]), llabs(a->of[first]));
	for (int cost = 0; !order && cost < HT_COST_COUNT; cost++)
		order = ht_compare(llabs(b->of[cost]), llabs(a->of[cost]));
	return order;
}
