/*
 * The holders of a scan, with their trees merged by site. A site that comes again below itself, as
 * in a list or a tree, is added to its first node.
 */
#pragma once

#include "analyzer/fold/blame.h"

/* A parent's index is below its children's. Index 0 is not used. */
struct ht_chain_node {
	struct ht_amount held; /* With all that is below. */
	struct ht_amount own;
	int64_t weight; /* The bytes held; in a diff, the sum of the magnitudes of their changes. */
	uint32_t span;	/* A site. That of a root's node is the site that mapped it, or 0. */
	uint32_t parent;      /* This and the next two are 0 for none. */
	uint32_t first_child; /* The largest. */
	uint32_t next_sibling;
};

struct ht_root {
	const struct ht_holder *holder; /* One of those that are merged in it. */
	uint32_t node;
};

struct ht_roots {
	struct ht_root *items; /* Largest first. */
	size_t count;
	size_t capacity;
	struct ht_amount total;
	int64_t weight;
};

struct ht_holder_forest {
	struct ht_roots exclusive;
	struct ht_roots shared;
	HT_ARRAY(struct ht_chain_node) nodes;
};

/* In a diff, what has not changed is left out. */
void ht_holder_forest_init(struct ht_holder_forest *forest, struct ht_folding *folding);
void ht_holder_forest_deinit(struct ht_holder_forest *forest);
