#include "analyzer/views/tree.h"

#include "analyzer/base/progress.h"
#include "analyzer/views/tree_builder.h"

/* Added to a trace's node if its callees stay there too. */
#define IS_STOP UINT32_C(0x80000000)

enum {
	TRACES_PREFETCHED = 32
};

/* Returns each trace's node, to free. Nodes are numbered in the order of the traces. */
static uint32_t *place_traces(struct ht_tree *tree, struct ht_tree_stops stops)
{
	const struct ht_folding *folding = tree->folding;
	size_t count = folding->profile->table.traces.count;
	/* Until its turn, a trace has the number of spans after which it stops, or 0. */
	uint32_t *places = ht_new(uint32_t, count);
	ht_for_each (stop, &stops)
		places[stop->trace] = stop->spans;
	struct ht_descent descent = { .tree = tree };
	_Atomic uint64_t done = 0;
	HT_PHASE(.action = "building the tree", .done = &done, .total = count);
	for (uint32_t trace = 1; trace < count; trace++) {
		ht_progress_set(&done, trace);
		if (trace + TRACES_PREFETCHED < count)
			__builtin_prefetch(
				&places[ht_folding_caller(folding, trace + TRACES_PREFETCHED)]);
		uint32_t node = places[ht_folding_caller(folding, trace)];
		if (!(node & IS_STOP)) {
			const struct ht_step *step = ht_folding_step(folding, trace);
			uint32_t spans = places[trace] ? places[trace] : step->count;
			for (uint32_t i = 0; i < spans; i++)
				node = ht_descend(&descent, node,
						  folding->step_spans.items[step->first + i]);
			ht_must(node < IS_STOP);
			node |= places[trace] ? IS_STOP : 0;
		}
		places[trace] = node;
	}
	ht_descent_deinit(&descent);
	return places;
}

void ht_tree_init_shape(struct ht_tree *tree, struct ht_folding *folding,
			const struct ht_stacks *stacks, const struct ht_pruning *pruning,
			uint32_t *nodes_of_stacks)
{
	HT_PHASE(.action = "building the tree");
	ht_tree_start(tree, folding);
	struct ht_tree_stops stops =
		pruning ? ht_survey_tree(folding, stacks, pruning) : (struct ht_tree_stops){ 0 };
	HT_AUTO_FREE uint32_t *places = place_traces(tree, stops);
	free(stops.items);
	ht_for_each (stack, stacks) {
		uint32_t node = places[stack->trace] & ~IS_STOP;
		if (!node)
			node = ht_tree_child(tree, 0, ht_folding_lone_span(folding, stack->trace));
		else if (ht_is_collapsed(folding, tree->nodes.items[node].span) &&
			 tree->nodes.items[node].parent)
			node = tree->nodes.items[node].parent;
		nodes_of_stacks[stack - stacks->items] = node;
	}
	ht_tree_finish(tree);
}

void ht_tree_init_top_down(struct ht_tree *tree, struct ht_folding *folding,
			   const struct ht_stacks *stacks, const struct ht_pruning *pruning,
			   uint32_t *nodes_of_stacks)
{
	HT_AUTO_FREE uint32_t *own_list = nodes_of_stacks ? NULL : ht_new(uint32_t, stacks->count);
	uint32_t *nodes = nodes_of_stacks ? nodes_of_stacks : own_list;
	ht_tree_init_shape(tree, folding, stacks, pruning, nodes);
	HT_PHASE(.action = "adding up the tree");
	struct ht_costs *costs = tree->costs.items = ht_new(struct ht_costs, tree->nodes.count);
	tree->costs.count = tree->costs.capacity = tree->nodes.count;
	for (size_t i = 0; i < stacks->count; i++)
		ht_costs_add_stack(&costs[nodes[i]], stacks, &stacks->items[i]);
	for (size_t i = tree->nodes.count; i-- > 1;)
		ht_costs_add(&costs[tree->nodes.items[i].parent], &costs[i], 1);
}

/* A stack on its way from its site to its outermost caller. */
struct stack_climber {
	const struct ht_stack *stack;
	struct ht_ascent ascent;
	uint32_t node;
	uint32_t next_span; /* 0 at the end. */
	double weight;	    /* At least 1 if the stack alone is enough to keep a node. */
};

static bool is_recursion(const struct ht_tree *tree, uint32_t node, uint32_t span)
{
	if (tree->folding->rules->expand_recursion || ht_tree_find_child(tree, node, span))
		return false;
	uint32_t ancestor = node;
	while (ancestor && tree->nodes.items[ancestor].span != span)
		ancestor = tree->nodes.items[ancestor].parent;
	return ancestor != 0;
}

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

/*
 * A complete bottom-up tree can have a node for each frame of each stack. So the tree grows one
 * level at a time, and a stack drops out once it reaches a node that the pruning cannot keep.
 */
void ht_tree_init_bottom_up_placed(struct ht_tree *tree, struct ht_folding *folding,
				   const struct ht_stacks *stacks, const struct ht_pruning *pruning,
				   uint32_t *nodes_of_stacks)
{
	HT_PHASE(.action = "building the tree");
	ht_tree_start(tree, folding);
	ht_extend(&tree->costs, 1);
	HT_ARRAY(struct stack_climber) climbers = { 0 };
	ht_for_each (stack, stacks) {
		struct ht_costs costs = ht_stack_costs(stacks, stack);
		if (ht_costs_are_zero(&costs))
			continue;
		struct stack_climber climber = { .stack = stack,
						 .weight = ht_pruning_weight(pruning, &costs) };
		climber.next_span = ht_folding_innermost(folding, stack->trace, &climber.ascent);
		ht_push(&climbers, climber);
		ht_costs_add(&tree->costs.items[0], &costs, 1);
	}
	for (uint32_t depth = 0; climbers.count && (!pruning->depth || depth <= pruning->depth);
	     depth++) {
		size_t first = tree->nodes.count;
		HT_AUTO_FREE double *weights = ht_new(double, climbers.count);
		ht_for_each (climber, &climbers) {
			uint32_t span = next_level(tree, climber);
			climber->node = span ? ht_tree_child(tree, climber->node, span) : 0;
			if (!span)
				continue;
			ht_extend(&tree->costs, tree->nodes.count);
			ht_costs_add_stack(&tree->costs.items[climber->node], stacks,
					   climber->stack);
			weights[climber->node - first] += climber->weight;
			if (nodes_of_stacks)
				nodes_of_stacks[climber->stack - stacks->items] = climber->node;
		}
		size_t kept = 0;
		ht_for_each (climber, &climbers)
			if (climber->node && weights[climber->node - first] >= HT_ENOUGH_WEIGHT)
				climbers.items[kept++] = *climber;
		climbers.count = kept;
	}
	free(climbers.items);
	ht_tree_finish(tree);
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
		moved[i] = ht_tree_child(tree, moved[old.parent],
					 ht_span_at(tree->folding, old.span)->function);
		struct ht_costs costs = tree->costs.items[i];
		tree->costs.items[i] = (struct ht_costs){ 0 };
		ht_costs_add(&tree->costs.items[moved[i]], &costs, 1);
	}
	tree->costs.count = tree->nodes.count;
	ht_tree_finish(tree);
}

void ht_tree_deinit(struct ht_tree *tree)
{
	free(tree->nodes.items);
	free(tree->costs.items);
	*tree = (struct ht_tree){ 0 };
}
