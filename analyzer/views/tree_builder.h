/* What the builders of trees share: adding nodes, and the rules for recursion and collapsed runs.
 */
#pragma once

#include "analyzer/views/tree.h"

void ht_tree_start(struct ht_tree *tree, struct ht_folding *folding);
/* Frees what only the building needs. */
void ht_tree_finish(struct ht_tree *tree);
uint32_t ht_tree_find_child(const struct ht_tree *tree, uint32_t parent, uint32_t span); /* Or 0. */
uint32_t ht_tree_child(struct ht_tree *tree, uint32_t parent,
		       uint32_t span); /* Adds it if need be. */

/* At least HT_ENOUGH_WEIGHT if the costs may be enough to keep a node. Weights can be added up. */
double ht_pruning_weight(const struct ht_pruning *pruning, const struct ht_costs *costs);
#define HT_ENOUGH_WEIGHT (1 - 1e-6) /* Allows for rounding. */

/*
 * Takes stacks down a top-down tree. It remembers the last node's ancestors, since the next node is
 * usually near it. Set `tree` and zero the rest.
 */
struct ht_descent {
	struct ht_tree *tree;
	HT_ARRAY(uint32_t) path;    /* Below the root. */
	HT_ARRAY(uint32_t) on_path; /* For each span, how often it is there. */
	HT_ARRAY(uint32_t) climbed;
};

/* Where a stack that has reached `node` is after one more span. */
uint32_t ht_descend(struct ht_descent *descent, uint32_t node, uint32_t span);
void ht_descent_deinit(struct ht_descent *descent);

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

/* In tree_survey.c. The stops also hold if the lines of each function are merged. The caller frees
 * `items`. */
struct ht_tree_stops ht_survey_tree(struct ht_folding *folding, const struct ht_stacks *stacks,
				    const struct ht_pruning *pruning);
