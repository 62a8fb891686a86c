/*
 * Finds the stack that belongs to a trace. Most traces are only callers, and have no stack. The
 * others nearly always get theirs in the order of the traces, so a bit for each trace is enough:
 * its stack follows from the number of bits before it. A hash map holds the exceptions.
 */
#pragma once

#include "analyzer/base/alloc.h"

enum {
	HT_GROUP_TRACES = 32
};

/* The traces whose bits are set have consecutive stacks. */
struct ht_trace_group {
	uint32_t bits;
	uint32_t first_stack;
};

/* Zero-initialise it. */
struct ht_stack_index {
	HT_ARRAY(struct ht_trace_group) groups;
	struct ht_index_map exceptions; /* By trace: its stack plus 1. */
	uint32_t last_trace;		/* The highest that has a stack. */
	uint32_t last_stack;		/* The last one that has got a bit. */
};

/* Returns the trace's stack. If it has none, it gets `new_stack`, which is one above the last. */
static inline uint32_t ht_stack_index_add(struct ht_stack_index *index, uint32_t trace,
					  uint32_t new_stack)
{
	while (index->groups.count <= trace / HT_GROUP_TRACES)
		ht_push(&index->groups, (struct ht_trace_group){ 0 });
	struct ht_trace_group *group = &index->groups.items[trace / HT_GROUP_TRACES];
	uint32_t bit = UINT32_C(1) << trace % HT_GROUP_TRACES;
	if (group->bits & bit)
		return group->first_stack + (uint32_t)__builtin_popcount(group->bits & (bit - 1));
	bool is_highest = trace > index->last_trace;
	if (is_highest)
		index->last_trace = trace;
	if (ht_likely(is_highest && (!group->bits || index->last_stack + 1 == new_stack))) {
		group->first_stack = group->bits ? group->first_stack : new_stack;
		group->bits |= bit;
		return index->last_stack = new_stack;
	}
	uint32_t known = ht_index_map_get(&index->exceptions, trace);
	if (!known)
		ht_map_put(&index->exceptions, trace, (size_t)new_stack + 1);
	return known ? known - 1 : new_stack;
}

static inline void ht_stack_index_deinit(struct ht_stack_index *index)
{
	free(index->groups.items);
	ht_index_map_deinit(&index->exceptions);
}
