#include "analyzer/views/holders.h"

struct forest_builder {
	struct ht_holder_forest *forest;
	struct ht_folding *folding;
	struct ht_interner root_keys;
	HT_ARRAY(uint32_t) root_nodes; /* For each key. */
	struct ht_index_map children;  /* By parent and span. */
};

static uint32_t site_of(struct forest_builder *builder, uint32_t trace)
{
	struct ht_ascent unused;
	return ht_folding_site(builder->folding, trace, &unused);
}

static uint32_t add_node(struct ht_holder_forest *forest, uint32_t parent, uint32_t span)
{
	ht_push(&forest->nodes, (struct ht_chain_node){ .span = span, .parent = parent });
	return (uint32_t)forest->nodes.count - 1;
}

static uint32_t node_of_holder(struct forest_builder *builder, const struct ht_holder *holder)
{
	struct ht_holder_forest *forest = builder->forest;
	uint32_t span = holder->trace ? site_of(builder, holder->trace) : 0;
	uint32_t key[] = { holder->kind, holder->is_shared, holder->name, holder->thread, span };
	uint32_t number = ht_intern(&builder->root_keys, key, sizeof(key));
	if (number > builder->root_nodes.count) {
		uint32_t node = add_node(forest, 0, span);
		ht_push(&builder->root_nodes, node);
		ht_push(holder->is_shared ? &forest->shared : &forest->exclusive,
			(struct ht_root){ holder, node });
	}
	return builder->root_nodes.items[number - 1];
}

static uint32_t node_below(struct forest_builder *builder, uint32_t parent, uint32_t span)
{
	const struct ht_chain_node *nodes = builder->forest->nodes.items;
	for (uint32_t above = parent; nodes[above].parent; above = nodes[above].parent)
		if (nodes[above].span == span)
			return above;
	if (!ht_index_map_get(&builder->children, ht_pair(parent, span)))
		ht_map_put(&builder->children, ht_pair(parent, span),
			   add_node(builder->forest, parent, span));
	return ht_index_map_get(&builder->children, ht_pair(parent, span));
}

/* Leaves each node with only what its children do not hold, since they may have moved up. */
static void merge_trees(struct forest_builder *builder)
{
	const struct ht_holdings *holdings = &builder->folding->profile->scans.holdings;
	struct ht_holder_forest *forest = builder->forest;
	HT_AUTO_FREE uint32_t *of_holder = ht_new(uint32_t, holdings->holders.count);
	HT_AUTO_FREE uint32_t *of_held = ht_new(uint32_t, holdings->held.count);
	for (size_t i = 0; i < holdings->holders.count; i++) {
		of_holder[i] = node_of_holder(builder, &holdings->holders.items[i]);
		ht_amount_add(&forest->nodes.items[of_holder[i]].held,
			      holdings->holders.items[i].held, 1);
	}
	for (size_t i = 0; i < holdings->held.count; i++) {
		const struct ht_held *held = &holdings->held.items[i];
		uint32_t parent = held->parent == HT_NO_PARENT ? of_holder[held->holder]
							       : of_held[held->parent];
		of_held[i] = node_below(builder, parent, site_of(builder, held->trace));
		ht_amount_add(&forest->nodes.items[parent].held, held->held, -1);
		ht_amount_add(&forest->nodes.items[of_held[i]].held, held->held, 1);
		ht_amount_add(&forest->nodes.items[of_held[i]].own, held->own, 1);
	}
}

static void sum_upwards(struct ht_holder_forest *forest)
{
	struct ht_chain_node *nodes = forest->nodes.items;
	ht_for_each (node, &forest->nodes)
		node->weight = llabs(node->held.bytes);
	for (size_t i = forest->nodes.count; i-- > 1;) {
		if (!nodes[i].parent)
			continue;
		ht_amount_add(&nodes[nodes[i].parent].held, nodes[i].held, 1);
		nodes[nodes[i].parent].weight += nodes[i].weight;
	}
}

static bool is_empty(const struct ht_chain_node *node)
{
	return !node->weight && !node->held.blocks;
}

static int largest_node_first(const void *a, const void *b, void *context)
{
	const struct ht_chain_node *nodes = context;
	const struct ht_chain_node *left = &nodes[*(const uint32_t *)a];
	const struct ht_chain_node *right = &nodes[*(const uint32_t *)b];
	int order = ht_compare(llabs(right->held.bytes), llabs(left->held.bytes));
	order = order ? order : ht_compare(right->weight, left->weight);
	return order ? order : ht_compare(left, right);
}

static int largest_root_first(const void *a, const void *b, void *nodes)
{
	return largest_node_first(&((const struct ht_root *)a)->node,
				  &((const struct ht_root *)b)->node, nodes);
}

static void link_children(struct ht_holder_forest *forest)
{
	struct ht_chain_node *nodes = forest->nodes.items;
	HT_ARRAY(uint32_t) order = { 0 };
	for (uint32_t i = 1; i < forest->nodes.count; i++)
		if (nodes[i].parent && !is_empty(&nodes[i]))
			ht_push(&order, i);
	ht_sort(&order, largest_node_first, nodes);
	while (order.count) {
		uint32_t node = order.items[--order.count];
		nodes[node].next_sibling = nodes[nodes[node].parent].first_child;
		nodes[nodes[node].parent].first_child = node;
	}
	free(order.items);
}

static void rank_roots(struct ht_roots *roots, struct ht_chain_node *nodes)
{
	size_t kept = 0;
	ht_for_each (root, roots) {
		ht_amount_add(&roots->total, nodes[root->node].held, 1);
		roots->weight += nodes[root->node].weight;
		if (!is_empty(&nodes[root->node]))
			roots->items[kept++] = *root;
	}
	roots->count = kept;
	ht_sort(roots, largest_root_first, nodes);
}

void ht_holder_forest_init(struct ht_holder_forest *forest, struct ht_folding *folding)
{
	*forest = (struct ht_holder_forest){ 0 };
	struct forest_builder builder = { .forest = forest, .folding = folding };
	add_node(forest, 0, 0);
	merge_trees(&builder);
	sum_upwards(forest);
	link_children(forest);
	rank_roots(&forest->exclusive, forest->nodes.items);
	rank_roots(&forest->shared, forest->nodes.items);
	ht_interner_deinit(&builder.root_keys);
	ht_index_map_deinit(&builder.children);
	free(builder.root_nodes.items);
}

void ht_holder_forest_deinit(struct ht_holder_forest *forest)
{
	free(forest->exclusive.items);
	free(forest->shared.items);
	free(forest->nodes.items);
}
