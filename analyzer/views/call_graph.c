/*
 * One depth-first walk over the traces keeps a running sum of the stacks passed. What a call costs
 * is the sum when it is left less the sum when it was entered, so no trace needs costs of its own.
 */
#include "analyzer/views/call_graph.h"

struct trace_links {
	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t stack; /* An index plus 1. */
};

struct call_graph_walk {
	struct ht_folding *folding;
	struct ht_calls calls;
	struct ht_index_map indices; /* By caller and callee; plus 1. */
	HT_ARRAY(uint32_t)
	open_calls; /* Two for each frame: its total, and the call that led to it. */
	struct ht_costs passed;
};

static void open_call(struct call_graph_walk *walk, uint32_t caller, uint32_t callee)
{
	uint32_t number = ht_index_map_get(&walk->indices, ht_pair(caller, callee));
	if (!number) {
		ht_push(&walk->calls, (struct ht_call){ .caller = caller, .callee = callee });
		number = (uint32_t)walk->calls.count;
		ht_map_put(&walk->indices, ht_pair(caller, callee), number);
	}
	struct ht_call *call = &walk->calls.items[number - 1];
	if (!call->repeats++)
		ht_costs_add(&call->costs, &walk->passed, -1);
	ht_push(&walk->open_calls, number - 1);
}

static void close_call(struct call_graph_walk *walk)
{
	struct ht_call *call = &walk->calls.items[walk->open_calls.items[--walk->open_calls.count]];
	if (!--call->repeats)
		ht_costs_add(&call->costs, &walk->passed, 1);
}

static void pass_span(struct call_graph_walk *walk, uint32_t span, bool is_entering)
{
	if (ht_is_collapsed(walk->folding, span))
		return;
	if (!is_entering) {
		close_call(walk);
		close_call(walk);
		return;
	}
	uint32_t callee = ht_span_at(walk->folding, span)->function;
	uint32_t caller = walk->calls.items[*ht_last(&walk->open_calls)].callee;
	open_call(walk, HT_ANY_CALLER, callee);
	open_call(walk, caller, callee);
}

static void pass_trace(struct call_graph_walk *walk, uint32_t trace, bool is_entering)
{
	const struct ht_step *step = ht_folding_step(walk->folding, trace);
	for (uint32_t i = 0; i < step->count; i++)
		pass_span(walk, walk->folding->step_spans.items[step->first + i], is_entering);
}

static void pass_stack(struct call_graph_walk *walk, const struct ht_stack *stack)
{
	uint32_t lone = ht_folding_lone_span(walk->folding, stack->trace);
	if (lone)
		pass_span(walk, lone, true);
	ht_costs_add_stack(&walk->passed, &walk->folding->profile->stacks, stack);
	if (lone)
		pass_span(walk, lone, false);
}

struct ht_calls ht_calls_find(struct ht_folding *folding)
{
	const struct ht_stacks *stacks = &folding->profile->stacks;
	size_t count = folding->profile->table.traces.count;
	HT_AUTO_FREE struct trace_links *links = ht_new(struct trace_links, count);
	for (uint32_t trace = 1; trace < count; trace++) {
		struct trace_links *caller = &links[ht_folding_caller(folding, trace)];
		links[trace].next_sibling = caller->first_child;
		caller->first_child = trace;
	}
	for (uint32_t i = 0; i < stacks->count; i++)
		links[stacks->items[i].trace].stack = i + 1;

	struct call_graph_walk walk = { .folding = folding };
	/* The caller of the outermost frames. It is never left, so it has no costs. */
	open_call(&walk, HT_ANY_CALLER, HT_SPAN_ROOT);
	for (uint32_t trace = 0;;) {
		if (links[trace].stack)
			pass_stack(&walk, &stacks->items[links[trace].stack - 1]);
		uint32_t next = links[trace].first_child;
		for (; !next && trace; trace = ht_folding_caller(folding, trace)) {
			pass_trace(&walk, trace, false);
			next = links[trace].next_sibling;
		}
		if (!next)
			break;
		pass_trace(&walk, next, true);
		trace = next;
	}
	ht_index_map_deinit(&walk.indices);
	free(walk.open_calls.items);
	return walk.calls;
}
