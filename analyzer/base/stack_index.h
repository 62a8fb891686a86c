/*
 * Finds the stack that belongs to a trace, in about a byte for each trace. Neighbouring traces get
 * their stacks at about the same time, so each needs only its distance from the first stack of its
 * group. A hash map holds the few that are too far.
 */
#pragma once

#include "analyzer/base/alloc.h"

enum {
	HT_GROUP_TRACES = 16,
	HT_FAR_STACK = UINT8_MAX
};

struct ht_trace_group {
	uint32_t first_stack;		    /* Plus 1, or 0. */
	uint8_t distances[HT_GROUP_TRACES]; /* Plus 1, or 0 or HT_FAR_STACK. */
};

/* Zero-initialise it. */
struct ht_stack_index {
	HT_ARRAY(struct ht_trace_group) groups;
	struct ht_index_map far_stacks; /* By trace: its stack plus 1. */
};

/* Returns the trace's stack. If it has none, it gets `new_stack`, which is above all the others. */
HT_ALWAYS_INLINE uint32_t ht_stack_index_add(struct ht_stack_index *index, uint32_t trace,
					     uint32_t new_stack)
{
	const size_t groups_ahead = 256;
	if (index->groups.count <= trace / HT_GROUP_TRACES)
		ht_extend(&index->groups, trace / HT_GROUP_TRACES + groups_ahead);
	struct ht_trace_group *group = &index->groups.items[trace / HT_GROUP_TRACES];
	uint8_t *distance = &group->distances[trace % HT_GROUP_TRACES];
	if (*distance == HT_FAR_STACK)
		return ht_index_map_get(&index->far_stacks, trace) - 1;
	if (*distance)
		return group->first_stack - 1 + *distance - 1;
	group->first_stack = group->first_stack ? group->first_stack : new_stack + 1;
	uint32_t wanted = new_stack - (group->first_stack - 1) + 1;
	*distance = wanted < HT_FAR_STACK ? (uint8_t)wanted : HT_FAR_STACK;
	if (*distance == HT_FAR_STACK)
		ht_map_put(&index->far_stacks, trace, (size_t)new_stack + 1);
	return new_stack;
}

static inline void ht_stack_index_deinit(struct ht_stack_index *index)
{
	free(index->groups.items);
	ht_index_map_deinit(&index->far_stacks);
}
