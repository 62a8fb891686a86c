/* Prunes, orders and visits a tree. */
#include "analyzer/views/tree.h"

struct ht_pruning ht_pruning_by_share(const struct ht_stacks *stacks, unsigned cost_mask,
				      double percent, enum ht_cost order)
{
	/* In a diff the totals can be 0, so shares are of all that changed. */
	struct ht_costs scale = { 0 };
	ht_for_each (stack, stacks)
		for (enum ht_cost cost = 0; cost < HT_COST_COUNT; cost++)
			scale.of[cost] += llabs(ht_stack_cost(stacks, stack, cost));
	struct ht_pruning pruning = { .order = order };
	for (int cost = 0; cost < HT_COST_COUNT; cost++) {
		double share = (double)scale.of[cost] * percent / 100;
		int64_t least = (int64_t)share + ((double)(int64_t)share < share);
		if (cost_mask & 1u << cost)
			pruning.least.of[cost] = least > 1 ? least : 1;
	}
	return pruning;
}

bool ht_pruning_keeps(const struct ht_pruning *pruning, const struct ht_costs *costs)
{
	for (int cost = 0; cost < HT_COST_COUNT; cost++)
		if (pruning->least.of[cost] && llabs(costs->of[cost]) >= pruning->least.of[cost])
			return true;
	return false;
}

struct tree_walk {
	const struct ht_tree *tree;
	const struct ht_pruning *pruning;
	bool *is_kept;
	HT_ARRAY(struct ht_row) pending; /* The next row is last. */
	HT_ARRAY(uint32_t) children;
};

bool *ht_tree_find_kept(const struct ht_tree *tree, const struct ht_pruning *pruning)
{
	bool *is_kept = ht_new(bool, tree->nodes.count);
	for (size_t i = tree->nodes.count; i-- > 1;) {
		is_kept[i] = is_kept[i] || ht_pruning_keeps(pruning, &tree->costs.items[i]);
		is_kept[tree->nodes.items[i].parent] |= is_kept[i];
	}
	return is_kept;
}

static int smallest_first(const void *a, const void *b, void *context)
{
	const struct tree_walk *walk = context;
	uint32_t left = *(const uint32_t *)a;
	uint32_t right = *(const uint32_t *)b;
	const struct ht_costs *costs = walk->tree->costs.items;
	int order = ht_costs_order(&costs[right], &costs[left], walk->pruning->order);
	return order ? order : ht_compare(right, left);
}

/* Queues the row's children, and works out its self costs. */
static void expand(struct tree_walk *walk, struct ht_row *row)
{
	const struct ht_node *nodes = walk->tree->nodes.items;
	const struct ht_costs *costs = walk->tree->costs.items;
	struct ht_row remainder = { .span = HT_SPAN_REMAINDER, .depth = row->depth + 1 };
	bool is_deepest = walk->pruning->depth && row->depth == walk->pruning->depth;
	walk->children.count = 0;
	for (uint32_t child = nodes[row->node].first_child; child;
	     child = nodes[child].next_sibling) {
		ht_costs_add(&row->self, &costs[child], -1);
		if (walk->is_kept[child] && !is_deepest) {
			ht_push(&walk->children, child);
		} else if (!ht_costs_are_zero(&costs[child])) {
			ht_costs_add(&remainder.costs, &costs[child], 1);
			remainder.pooled++;
		}
	}
	size_t first = walk->pending.count;
	bool is_chain = walk->pruning->keeps_chains && walk->children.count == 1;
	if (remainder.pooled && !is_chain)
		ht_push(&walk->pending, remainder);
	if (walk->children.count > 1)
		ht_sort(&walk->children, smallest_first, walk);
	ht_for_each (child, &walk->children)
		ht_push(&walk->pending, (struct ht_row){ .node = *child,
							 .span = nodes[*child].span,
							 .depth = row->depth + 1,
							 .costs = costs[*child] });
	if (remainder.pooled && is_chain)
		ht_push(&walk->pending, remainder);
	row->children = (uint32_t)(walk->pending.count - first);
	if (row->children) {
		walk->pending.items[first].is_last_child = true;
		walk->pending.items[first].is_only_child = row->children == 1 || is_chain;
	}
}

void ht_tree_walk(const struct ht_tree *tree, const struct ht_pruning *pruning,
		  void (*visit)(void *context, const struct ht_row *row), void *context)
{
	struct tree_walk walk = { .tree = tree,
				  .pruning = pruning,
				  .is_kept = ht_tree_find_kept(tree, pruning) };
	ht_push(&walk.pending, (struct ht_row){ .costs = tree->costs.items[0],
						.is_last_child = true,
						.is_only_child = true });
	while (walk.pending.count) {
		struct ht_row row = walk.pending.items[--walk.pending.count];
		row.self = row.costs;
		if (!row.pooled)
			expand(&walk, &row);
		visit(context, &row);
	}
	free(walk.is_kept);
	free(walk.pending.items);
	free(walk.children.items);
}
