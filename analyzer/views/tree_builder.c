#include "analyzer/views/tree_builder.h"

void ht_tree_start(struct ht_tree *tree, struct ht_folding *folding)
{
	*tree = (struct ht_tree){ .folding = folding };
	ht_push(&tree->nodes, (struct ht_node){ .span = HT_SPAN_ROOT });
}

void ht_tree_finish(struct ht_tree *tree)
{
	ht_index_map_deinit(&tree->children);
}

/* Most nodes have one child, so the map leaves out the first child of each. */
HT_ALWAYS_INLINE uint32_t find_child(const struct ht_tree *tree, uint32_t parent, uint32_t span)
{
	uint32_t first = tree->nodes.items[parent].first_child;
	if (!first || tree->nodes.items[first].span == span)
		return first;
	return tree->nodes.items[first].next_sibling
		       ? ht_index_map_get(&tree->children, ht_pair(parent, span))
		       : 0;
}

uint32_t ht_tree_find_child(const struct ht_tree *tree, uint32_t parent, uint32_t span)
{
	return find_child(tree, parent, span);
}

HT_ALWAYS_INLINE uint32_t add_child(struct ht_tree *tree, uint32_t parent, uint32_t span)
{
	uint32_t child = (uint32_t)tree->nodes.count;
	uint32_t sibling = tree->nodes.items[parent].first_child;
	if (sibling)
		ht_map_put(&tree->children, ht_pair(parent, tree->nodes.items[sibling].span),
			   sibling);
	ht_push(&tree->nodes,
		(struct ht_node){ .span = span, .parent = parent, .next_sibling = sibling });
	return tree->nodes.items[parent].first_child = child;
}

uint32_t ht_tree_child(struct ht_tree *tree, uint32_t parent, uint32_t span)
{
	uint32_t child = find_child(tree, parent, span);
	return child ? child : add_child(tree, parent, span);
}

double ht_pruning_weight(const struct ht_pruning *pruning, const struct ht_costs *costs)
{
	double weight = 0;
	for (int cost = 0; cost < HT_COST_COUNT; cost++)
		if (pruning->least.of[cost])
			weight += (double)llabs(costs->of[cost]) / (double)pruning->least.of[cost];
	return weight;
}

/* A parent's index is below its children's, so the higher of two nodes is not their ancestor. */
static void move_path(struct ht_descent *descent, uint32_t node)
{
	const struct ht_node *nodes = descent->tree->nodes.items;
	for (uint32_t end; (end = descent->path.count ? *ht_last(&descent->path) : 0) != node;) {
		if (end > node) {
			descent->on_path.items[nodes[end].span]--;
			descent->path.count--;
		} else {
			ht_push(&descent->climbed, node);
			node = nodes[node].parent;
		}
	}
	while (descent->climbed.count) {
		node = descent->climbed.items[--descent->climbed.count];
		descent->on_path.items[nodes[node].span]++;
		ht_push(&descent->path, node);
	}
}

static bool is_recursion(struct ht_descent *descent, uint32_t node, uint32_t span)
{
	const struct ht_folding *folding = descent->tree->folding;
	if (folding->rules->expand_recursion)
		return false;
	ht_extend(&descent->on_path, folding->spans.count);
	move_path(descent, node);
	return descent->on_path.items[span];
}

uint32_t ht_descend(struct ht_descent *descent, uint32_t node, uint32_t span)
{
	struct ht_tree *tree = descent->tree;
	struct ht_folding *folding = tree->folding;
	uint32_t child = find_child(tree, node, span);
	if (child)
		return child;
	uint32_t own = tree->nodes.items[node].span;
	uint32_t parent = tree->nodes.items[node].parent;
	if (ht_is_collapsed(folding, span))
		return ht_is_collapsed(folding, own)
			       ? ht_tree_child(tree, parent, ht_folding_join(folding, own, span))
			       : add_child(tree, node, span);
	if (!is_recursion(descent, node, span))
		return add_child(tree, node, span);
	if (own == span || own == HT_SPAN_RECURSION)
		return node;
	/* A cycle through collapsed code would otherwise add two levels each time round. */
	if (ht_is_collapsed(folding, own) && tree->nodes.items[parent].span == HT_SPAN_RECURSION)
		return parent;
	return ht_tree_child(tree, node, HT_SPAN_RECURSION);
}

void ht_descent_deinit(struct ht_descent *descent)
{
	free(descent->path.items);
	free(descent->on_path.items);
	free(descent->climbed.items);
}
