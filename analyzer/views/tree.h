/*
 * Span trees. A node's costs are its self costs plus those of its children, and the root's are the
 * totals, however the stacks are folded or pruned. Trees can be very deep: do not recurse.
 */
#pragma once

#include "analyzer/fold/blame.h"

/* Index 0 is the root, and a parent's index is below its children's. Some nodes have no cost. */
struct ht_node {
	uint32_t span;
	uint32_t parent;
	uint32_t first_child; /* This and the next are 0 for none. */
	uint32_t next_sibling;
};

struct ht_tree {
	struct ht_folding *folding;
	HT_ARRAY(struct ht_node) nodes;
	HT_ARRAY(struct ht_costs) costs; /* For each node. */
	struct ht_index_map children;	 /* By parent and span; only while it is built. */
};

struct ht_pruning {
	enum ht_cost order; /* Children come largest first. */
	/* A node is kept if it, or one below it, reaches any of these that is not 0. */
	struct ht_costs least;
	uint32_t depth; /* Of the deepest node kept; 0 for no limit. */
	/*
	 * If just one child is kept, put the remainder first and treat that child as the only one.
	 */
	bool keeps_chains;
};

/* Keeps what has `percent` of one of the costs in the mask, whose bits are 1 << cost. */
struct ht_pruning ht_pruning_by_share(const struct ht_stacks *stacks, unsigned cost_mask,
				      double percent, enum ht_cost order);
/* Whether the costs themselves reach any of pruning->least. */
bool ht_pruning_keeps(const struct ht_pruning *pruning, const struct ht_costs *costs);

/*
 * A tree is built only as far as a walk with the pruning goes, and a stack that leads further is a
 * self cost of the last node. `stacks` are the profile's, or any with its traces. If
 * nodes_of_stacks is not NULL, it gets the node that has each stack as a self cost.
 */
void ht_tree_init_top_down(struct ht_tree *tree, struct ht_folding *folding,
			   const struct ht_stacks *stacks, const struct ht_pruning *pruning,
			   uint32_t *nodes_of_stacks);
/* The same without costs, which take most of the memory. With no pruning, the tree is complete. */
void ht_tree_init_shape(struct ht_tree *tree, struct ht_folding *folding,
			const struct ht_stacks *stacks, const struct ht_pruning *pruning,
			uint32_t *nodes_of_stacks);
/* From sites to their callers. */
void ht_tree_init_bottom_up(struct ht_tree *tree, struct ht_folding *folding,
			    const struct ht_stacks *stacks, const struct ht_pruning *pruning);
/* The same, and nodes_of_stacks gets the last node that each stack has reached. */
void ht_tree_init_bottom_up_placed(struct ht_tree *tree, struct ht_folding *folding,
				   const struct ht_stacks *stacks, const struct ht_pruning *pruning,
				   uint32_t *nodes_of_stacks);
/* Merges siblings that are lines of one function. */
void ht_tree_merge_lines(struct ht_tree *tree);
void ht_tree_deinit(struct ht_tree *tree);

/* A node that a walk keeps, or the remainder that pools its siblings and comes after them. */
struct ht_row {
	uint32_t node; /* 0 for the root and for a remainder. */
	uint32_t span;
	uint32_t depth;
	uint32_t pooled;   /* For a remainder, how many siblings it stands for. */
	uint32_t children; /* Rows, a remainder included. */
	bool is_last_child;
	bool is_only_child;
	struct ht_costs costs;
	struct ht_costs self;
};

/* Returns for each node whether the pruning keeps it, apart from its depth. The caller frees it. */
bool *ht_tree_find_kept(const struct ht_tree *tree, const struct ht_pruning *pruning);
/* Visits each row before its children. */
void ht_tree_walk(const struct ht_tree *tree, const struct ht_pruning *pruning,
		  void (*visit)(void *context, const struct ht_row *row), void *context);
