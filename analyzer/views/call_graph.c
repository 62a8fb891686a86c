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

/* The nearest frame that is not collapsed, and the collapsed run since then, or 0. */
struct call_origin {
	uint32_t line;
	uint32_t through;
};

struct call_graph_walk {
	struct ht_folding *folding;
	struct ht_calls calls;
	struct ht_index_map indices[2]; /* By is_of_line, then by caller and callee; plus 1. */
	HT_ARRAY(uint32_t) open_calls;
	HT_ARRAY(struct call_origin) origins; /* One for each span that the walk is in. */
	struct ht_costs passed;
};

static uint32_t join_runs(struct call_graph_walk *walk, uint32_t run, uint32_t span)
{
	return run ? ht_folding_join(walk->folding, run, span) : span;
}

static void open_call(struct call_graph_walk *walk, struct ht_call wanted)
{
	struct ht_index_map *indices = &walk->indices[wanted.is_of_line];
	uint32_t number = ht_index_map_get(indices, ht_pair(wanted.caller, wanted.callee));
	if (!number) {
		ht_push(&walk->calls, wanted);
		number = (uint32_t)walk->calls.count;
		ht_map_put(indices, ht_pair(wanted.caller, wanted.callee), number);
	}
	struct ht_call *call = &walk->calls.items[number - 1];
	if (wanted.through)
		call->through = join_runs(walk, call->through, wanted.through);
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

static void enter_span(struct call_graph_walk *walk, uint32_t span)
{
	struct call_origin origin = *ht_last(&walk->origins);
	if (ht_is_collapsed(walk->folding, span)) {
		origin.through = join_runs(walk, origin.through, span);
		ht_push(&walk->origins, origin);
		return;
	}
	struct ht_call call = { .caller = HT_ANY_CALLER,
				.callee = ht_span_at(walk->folding, span)->function };
	open_call(walk, call);
	call.through = origin.through;
	call.caller = ht_span_at(walk->folding, origin.line)->function;
	open_call(walk, call);
	call.caller = origin.line;
	call.is_of_line = true;
	open_call(walk, call);
	ht_push(&walk->origins, (struct call_origin){ .line = span });
}

static void leave_span(struct call_graph_walk *walk)
{
	const int calls_per_span = 3;
	bool was_collapsed = walk->origins.items[--walk->origins.count].through != 0;
	for (int i = 0; !was_collapsed && i < calls_per_span; i++)
		close_call(walk);
}

static void pass_trace(struct call_graph_walk *walk, uint32_t trace, bool is_entering)
{
	const struct ht_step *step = ht_folding_step(walk->folding, trace);
	for (uint32_t i = 0; i < step->count; i++) {
		if (is_entering)
			enter_span(walk, walk->folding->step_spans.items[step->first + i]);
		else
			leave_span(walk);
	}
}

static void pass_stack(struct call_graph_walk *walk, const struct ht_stack *stack)
{
	uint32_t lone = ht_folding_lone_span(walk->folding, stack->trace);
	if (lone)
		enter_span(walk, lone);
	ht_costs_add_stack(&walk->passed, &walk->folding->profile->stacks, stack);
	if (lone)
		leave_span(walk);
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
	ht_push(&walk.origins, (struct call_origin){ .line = HT_SPAN_ROOT });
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
	ht_index_map_deinit(&walk.indices[false]);
	ht_index_map_deinit(&walk.indices[true]);
	free(walk.origins.items);
	free(walk.open_calls.items);
	return walk.calls;
}
