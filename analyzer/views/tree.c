#include "analyzer/views/tree.h"

static void start_tree(struct ht_tree *tree, struct ht_folding *folding)
{
	*tree = (struct ht_tree){ .folding = folding };
	ht_push(&tree->nodes, (struct ht_node){ .span = HT_SPAN_ROOT });
}

static uint32_t add_child(struct ht_tree *tree, uint32_t parent, uint32_t span)
{
	uint32_t child = (uint32_t)tree->nodes.count;
	ht_push(&tree->nodes,
		(struct ht_node){ .span = span,
				  .parent = parent,
				  .next_sibling = tree->nodes.items[parent].first_child });
	tree->nodes.items[parent].first_child = child;
	ht_map_put(&tree->children, ht_pair(parent, span), tree->nodes.count - 1);
	return child;
}

static uint32_t child_of(struct ht_tree *tree, uint32_t parent, uint32_t span)
{
	uint32_t child = ht_index_map_get(&tree->children, ht_pair(parent, span));
	return child ? child : add_child(tree, parent, span);
}

static bool is_recursion(const struct ht_tree *tree, uint32_t node, uint32_t span)
{
	if (tree->folding->rules->expand_recursion ||
	    ht_index_map_get(&tree->children, ht_pair(node, span)))
		return false;
	uint32_t ancestor = node;
	while (ancestor && tree->nodes.items[ancestor].span != span)
		ancestor = tree->nodes.items[ancestor].parent;
	return ancestor != 0;
}

/* Where a stack that has reached `node` is after one more span. */
static uint32_t descend(struct ht_tree *tree, uint32_t node, uint32_t span)
{
	struct ht_folding *folding = tree->folding;
	uint32_t child = ht_index_map_get(&tree->children, ht_pair(node, span));
	if (child)
		return child;
	uint32_t own = tree->nodes.items[node].span;
	uint32_t parent = tree->nodes.items[node].parent;
	bool is_in_run = ht_is_collapsed(folding, own);
	if (ht_is_collapsed(folding, span))
		return is_in_run ? child_of(tree, parent, ht_folding_join(folding, own, span))
				 : add_child(tree, node, span);
	if (!is_recursion(tree, node, span))
		return add_child(tree, node, span);
	if (own == span || own == HT_SPAN_RECURSION)
		return node;
	/* A cycle through collapsed code would otherwise add two levels each time round. */
	if (is_in_run && tree->nodes.items[parent].span == HT_SPAN_RECURSION)
		return parent;
	return child_of(tree, node, HT_SPAN_RECURSION);
}

static void finish_tree(struct ht_tree *tree)
{
	ht_index_map_deinit(&tree->children);
}

void ht_tree_init_top_down(struct ht_tree *tree, struct ht_folding *folding,
			   const struct ht_stacks *stacks, uint32_t *nodes_of_stacks)
{
	start_tree(tree, folding);
	const struct ht_stack_table *table = &folding->profile->table;
	HT_AUTO_FREE uint32_t *trace_nodes = ht_new(uint32_t, table->traces.count);
	for (uint32_t trace = 1; trace < table->traces.count; trace++) {
		const struct ht_step *step = ht_folding_step(folding, trace);
		uint32_t node = trace_nodes[ht_folding_caller(folding, trace)];
		for (uint32_t i = 0; i < step->count; i++)
			node = descend(tree, node, folding->step_spans.items[step->first + i]);
		trace_nodes[trace] = node;
	}
	ht_for_each (stack, stacks) {
		uint32_t node = trace_nodes[stack->trace];
		if (!node)
			node = child_of(tree, 0, ht_folding_lone_span(folding, stack->trace));
		else if (ht_is_collapsed(folding, tree->nodes.items[node].span) &&
			 tree->nodes.items[node].parent)
			node = tree->nodes.items[node].parent;
		ht_costs_add_stack(&tree->nodes.items[node].costs, stacks, stack);
		if (nodes_of_stacks)
			nodes_of_stacks[stack - stacks->items] = node;
	}
	for (struct ht_node *node = ht_last(&tree->nodes); node > tree->nodes.items; node--)
		ht_costs_add(&tree->nodes.items[node->parent].costs, &node->costs, 1);
	finish_tree(tree);
}

/* A stack on its way from its site to its outermost caller. */
struct stack_climber {
	const struct ht_stack *stack;
	struct ht_ascent ascent;
	uint32_t node;
	uint32_t next_span; /* 0 at the end. */
	double weight;	    /* At least 1 if the stack alone is enough to keep a node. */
};

/* The span of the climber's next level, after folding; 0 if it has none. */
static uint32_t next_level(struct ht_tree *tree, struct stack_climber *climber)
{
	struct ht_folding *folding = tree->folding;
	uint32_t own = tree->nodes.items[climber->node].span;
	for (uint32_t span; (span = climber->next_span);) {
		bool is_run = ht_is_collapsed(folding, span);
		uint32_t next = ht_ascend(folding, &climber->ascent);
		for (; is_run && ht_is_collapsed(folding, next);
		     next = ht_ascend(folding, &climber->ascent))
			span = ht_folding_join(folding, span, next);
		climber->next_span = next;
		if (is_run &&
		    !(own == HT_SPAN_RECURSION && next && is_recursion(tree, climber->node, next)))
			return span;
		if (!is_run && !is_recursion(tree, climber->node, span))
			return span;
		if (own != span && own != HT_SPAN_RECURSION)
			return HT_SPAN_RECURSION;
	}
	return 0;
}

static double weight_of(const struct ht_costs *costs, const struct ht_pruning *pruning)
{
	double weight = 0;
	for (int cost = 0; cost < HT_COST_COUNT; cost++)
		if (pruning->least.of[cost])
			weight += (double)llabs(costs->of[cost]) / (double)pruning->least.of[cost];
	return weight;
}

/*
 * A complete bottom-up tree can have a node for each frame of each stack. So the tree grows one
 * level at a time, and a stack drops out once it reaches a node that the pruning cannot keep.
 */
void ht_tree_init_bottom_up_placed(struct ht_tree *tree, struct ht_folding *folding,
				   const struct ht_stacks *stacks, const struct ht_pruning *pruning,
				   uint32_t *nodes_of_stacks)
{
	start_tree(tree, folding);
	const double enough = 1 - 1e-6; /* Allows for rounding. */
	HT_ARRAY(struct stack_climber) climbers = { 0 };
	ht_for_each (stack, stacks) {
		struct ht_costs costs = ht_stack_costs(stacks, stack);
		if (ht_costs_are_zero(&costs))
			continue;
		struct stack_climber climber = { .stack = stack,
						 .weight = weight_of(&costs, pruning) };
		climber.next_span = ht_folding_innermost(folding, stack->trace, &climber.ascent);
		ht_push(&climbers, climber);
		ht_costs_add(&tree->nodes.items[0].costs, &costs, 1);
	}
	for (uint32_t depth = 0; climbers.count && (!pruning->depth || depth <= pruning->depth);
	     depth++) {
		size_t first = tree->nodes.count;
		HT_AUTO_FREE double *weights = ht_new(double, climbers.count);
		ht_for_each (climber, &climbers) {
			uint32_t span = next_level(tree, climber);
			climber->node = span ? child_of(tree, climber->node, span) : 0;
			if (!span)
				continue;
			ht_costs_add_stack(&tree->nodes.items[climber->node].costs, stacks,
					   climber->stack);
			weights[climber->node - first] += climber->weight;
			if (nodes_of_stacks)
				nodes_of_stacks[climber->stack - stacks->items] = climber->node;
		}
		size_t kept = 0;
		ht_for_each (climber, &climbers)
			if (climber->node && weights[climber->node - first] >= enough)
				climbers.items[kept++] = *climber;
		climbers.count = kept;
	}
	free(climbers.items);
	finish_tree(tree);
}

void ht_tree_init_bottom_up(struct ht_tree *tree, struct ht_folding *folding,
			    const struct ht_stacks *stacks, const struct ht_pruning *pruning)
{
	ht_tree_init_bottom_up_placed(tree, folding, stacks, pruning, NULL);
}

void ht_tree_merge_lines(struct ht_tree *tree)
{
	/* In place: the new index of a node is never above its old one. */
	size_t count = tree->nodes.count;
	HT_AUTO_FREE uint32_t *moved = ht_new(uint32_t, count);
	tree->nodes.count = 1;
	tree->nodes.items[0].first_child = 0;
	for (size_t i = 1; i < count; i++) {
		struct ht_node old = tree->nodes.items[i];
		moved[i] = child_of(tree, moved[old.parent],
				    ht_span_at(tree->folding, old.span)->function);
		ht_costs_add(&tree->nodes.items[moved[i]].costs, &old.costs, 1);
	}
	finish_tree(tree);
}

void ht_tree_deinit(struct ht_tree *tree)
{
	free(tree->nodes.items);
	*tree = (struct ht_tree){ 0 };
}
