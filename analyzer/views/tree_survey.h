/*
 * Finds out where a top-down tree can stop. A complete one has a node for nearly every trace, and a
 * report shows few of them. Whether a node is shown depends on all the traces that lead into it, so
 * a scratch tree is grown level by level, and only below the nodes that weigh enough.
 */
#pragma once

#include "analyzer/views/tree.h"

/* After so many of its spans, a trace is in a node that needs no children. So are its callees. */
struct ht_tree_stop {
	uint32_t trace;
	uint32_t spans; /* At least 1. */
};

struct ht_tree_stops {
	struct ht_tree_stop *items;
	size_t count;
	size_t capacity;
};

/* The stops also hold if the lines of each function are merged. The caller frees `items`. */
struct ht_tree_stops ht_survey_tree(struct ht_folding *folding, const struct ht_stacks *stacks,
				    const struct ht_pruning *pruning);
