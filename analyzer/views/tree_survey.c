/*
 * Finds out where a top-down tree can stop. A complete one has a node for nearly every trace, and a
 * report shows few of them. Whether a node is shown depends on all the traces that lead into it, so
 * a scratch tree is grown level by level, and only below the nodes that weigh enough.
 */
#include <sys/param.h>

#include "analyzer/views/tree_builder.h"

enum {
	FULL_WEIGHT = 1 << 30, /* It keeps a node. Sums stop there. */
	TRACES_PREFETCHED = 32
};

struct weighed_trace {
	uint32_t weight; /* With its callees. */
	uint32_t first_callee;
	uint32_t next_sibling;
};

/* A trace on its way down the tree. */
struct trace_cursor {
	uint32_t trace;
	uint32_t spans; /* Those that it has taken. */
	uint32_t node;
};

struct trace_cursors {
	struct trace_cursor *items;
	size_t count;
	size_t capacity;
};

struct tree_survey {
	struct ht_folding *folding;
	struct weighed_trace *traces;
	struct ht_tree tree;
	struct ht_descent descent;
	/* A *group* is the nodes that become one when lines are merged. */
	HT_ARRAY(uint32_t) groups;	   /* For each node. */
	HT_ARRAY(uint32_t) group_weights;  /* For each group. Number 0 is the root's. */
	struct ht_index_map group_numbers; /* By the parent's group and the function. */
	struct trace_cursors moving;
	struct trace_cursors waiting; /* Each has reached a node of the next level. */
};

static void add_weight(uint32_t *sum, uint32_t weight)
{
	*sum = MIN(*sum + weight, FULL_WEIGHT);
}

/* It is rounded up. */
static uint32_t weight_of(const struct ht_stacks *stacks, const struct ht_stack *stack,
			  const struct ht_pruning *pruning)
{
	struct ht_costs costs = ht_stack_costs(stacks, stack);
	double weight = ht_pruning_weight(pruning, &costs);
	return weight >= HT_ENOUGH_WEIGHT ? FULL_WEIGHT
					  : (uint32_t)(weight * FULL_WEIGHT) + (weight > 0);
}

static bool keeps_every_stack(const struct ht_stacks *stacks, const struct ht_pruning *pruning)
{
	ht_for_each (stack, stacks) {
		struct ht_costs costs = ht_stack_costs(stacks, stack);
		if (!ht_pruning_keeps(pruning, &costs) && !ht_costs_are_zero(&costs))
			return false;
	}
	return true;
}

static struct weighed_trace *weigh_traces(const struct ht_folding *folding,
					  const struct ht_stacks *stacks,
					  const struct ht_pruning *pruning)
{
	size_t count = folding->profile->table.traces.count;
	struct weighed_trace *traces = ht_new(struct weighed_trace, count);
	ht_for_each (stack, stacks)
		add_weight(&traces[stack->trace].weight, weight_of(stacks, stack, pruning));
	for (uint32_t trace = (uint32_t)count - 1; trace; trace--) {
		if (trace > TRACES_PREFETCHED)
			__builtin_prefetch(
				&traces[ht_folding_caller(folding, trace - TRACES_PREFETCHED)]);
		struct weighed_trace *caller = &traces[ht_folding_caller(folding, trace)];
		add_weight(&caller->weight, traces[trace].weight);
		traces[trace].next_sibling = caller->first_callee;
		caller->first_callee = trace;
	}
	return traces;
}

static uint32_t *group_weight(struct tree_survey *survey, uint32_t node)
{
	while (survey->groups.count <= node) {
		const struct ht_node *added = &survey->tree.nodes.items[survey->groups.count];
		uint64_t key = ht_pair(survey->groups.items[added->parent],
				       ht_span_at(survey->folding, added->span)->function);
		uint32_t group = ht_index_map_get(&survey->group_numbers, key);
		if (!group) {
			group = (uint32_t)survey->group_weights.count;
			ht_map_put(&survey->group_numbers, key, group);
			ht_push(&survey->group_weights, 0);
		}
		ht_push(&survey->groups, group);
	}
	return &survey->group_weights.items[survey->groups.items[node]];
}

/*
 * Takes a trace to the next level, whose nodes start at `first_new`, or to its end. A collapsed run
 * is no level, since a trace can leave it sideways or upwards.
 */
static void advance(struct tree_survey *survey, struct trace_cursor cursor, size_t first_new)
{
	const struct ht_folding *folding = survey->folding;
	const struct ht_step *step = ht_folding_step(folding, cursor.trace);
	while (cursor.trace && cursor.spans < step->count) {
		cursor.node = ht_descend(&survey->descent, cursor.node,
					 folding->step_spans.items[step->first + cursor.spans++]);
		if (cursor.node >= first_new &&
		    !ht_is_collapsed(folding, survey->tree.nodes.items[cursor.node].span)) {
			add_weight(group_weight(survey, cursor.node),
				   survey->traces[cursor.trace].weight);
			ht_push(&survey->waiting, cursor);
			return;
		}
	}
	for (uint32_t callee = survey->traces[cursor.trace].first_callee; callee;
	     callee = survey->traces[callee].next_sibling)
		ht_push(&survey->moving, (struct trace_cursor){ callee, 0, cursor.node });
}

static void grow_level(struct tree_survey *survey, bool is_too_deep, struct ht_tree_stops *stops)
{
	size_t first_new = survey->tree.nodes.count;
	while (survey->moving.count)
		advance(survey, survey->moving.items[--survey->moving.count], first_new);
	ht_for_each (cursor, &survey->waiting) {
		if (is_too_deep ||
		    *group_weight(survey, cursor->node) < FULL_WEIGHT * HT_ENOUGH_WEIGHT)
			ht_push(stops, (struct ht_tree_stop){ cursor->trace, cursor->spans });
		else
			ht_push(&survey->moving, *cursor);
	}
	survey->waiting.count = 0;
}

struct ht_tree_stops ht_survey_tree(struct ht_folding *folding, const struct ht_stacks *stacks,
				    const struct ht_pruning *pruning)
{
	struct ht_tree_stops stops = { 0 };
	/* In a diff, a node with no net cost is kept for one below it, even beyond the depth. */
	uint32_t depth = folding->profile->is_diff ? 0 : pruning->depth;
	if (!depth && keeps_every_stack(stacks, pruning))
		return stops;
	struct tree_survey survey = { .folding = folding,
				      .traces = weigh_traces(folding, stacks, pruning),
				      .descent.tree = &survey.tree };
	ht_tree_start(&survey.tree, folding);
	ht_push(&survey.groups, 0);
	ht_push(&survey.group_weights, 0);
	ht_push(&survey.moving, (struct trace_cursor){ 0 });
	for (uint32_t level = 1; survey.moving.count; level++)
		grow_level(&survey, depth && level > depth, &stops);

	free(survey.traces);
	ht_descent_deinit(&survey.descent);
	ht_tree_finish(&survey.tree);
	ht_tree_deinit(&survey.tree);
	free(survey.groups.items);
	free(survey.group_weights.items);
	ht_index_map_deinit(&survey.group_numbers);
	free(survey.moving.items);
	free(survey.waiting.items);
	return stops;
}
