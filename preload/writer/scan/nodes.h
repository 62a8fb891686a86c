/*
 * The live blocks in the order of their addresses, as the nodes of a graph. A node reaches from its
 * start to its end or to the next node, whichever comes first.
 *
 * A block may lie inside another, as a pool's do. What is left of the outer block after an inner
 * one is then a further node, a *remainder*. Links stand in for pointers there: the parts of one
 * block keep each other alive, and an inner block keeps the outer one alive.
 */
#pragma once

#include "preload/writer/heap/heap.h"

#define HT_NO_NODE UINT32_MAX

/* What many nodes have in common. */
struct ht_node_class {
	uint64_t size;
	uint32_t trace;
	bool is_counted; /* False for a remainder, and for a block of the runtime's. */
	bool has_slack; /* It is malloc's, and not a pool's, so more than its size may be usable. */
};

struct ht_node_link {
	uint32_t from;
	uint32_t to;
};

/* Nodes that lie close together, and a table with the first of them in each slice of the range. */
struct ht_node_cluster {
	uint64_t start;
	uint64_t end;
	unsigned slice_shift;
	size_t first_slice;
};

/* The nodes below and above the widest gap: usually the program's break, and its mappings. */
struct ht_node_ranges {
	uint64_t low_start;
	uint64_t low_size;
	uint64_t high_start;
	uint64_t high_size;
};

/* Zero-initialize it. */
struct ht_scan_nodes {
	size_t count;
	uint64_t *starts;
	uint32_t *class_of;
	HT_ARRAY(struct ht_node_class) classes;
	HT_ARRAY(struct ht_node_link) links; /* Sorted by `from`. */
	struct ht_block_sum counted;

	HT_ARRAY(struct ht_node_cluster) clusters;
	HT_ARRAY(uint32_t) slices;
	struct ht_node_ranges ranges;
};

/* The number of live blocks. */
uint64_t ht_count_live_blocks(const struct ht_heap *heap);

/* Returns false when memory runs out. */
bool ht_scan_nodes_collect(struct ht_scan_nodes *nodes, const struct ht_heap *heap);
/* Frees what is needed only to follow pointers. */
void ht_scan_nodes_forget_addresses(struct ht_scan_nodes *nodes);
void ht_scan_nodes_deinit(struct ht_scan_nodes *nodes);

static inline const struct ht_node_class *ht_node_class(const struct ht_scan_nodes *nodes,
							uint32_t node)
{
	return &nodes->classes.items[nodes->class_of[node]];
}

static inline void ht_add_node(struct ht_block_sum *sum, const struct ht_node_class *class)
{
	sum->bytes += class->is_counted ? class->size : 0;
	sum->blocks += class->is_counted;
}

/*
 * For each word, stores the node that it points to or into, or HT_NO_NODE. There must be a node.
 * Programs keep tags in the 16 bits that addresses do not use, so those are ignored.
 */
void ht_scan_nodes_find(const struct ht_scan_nodes *nodes, const uintptr_t *words, size_t count,
			uint32_t *found);

/*
 * Adds the pointers of packed structures to what ht_scan_nodes_find() has found. Such a pointer
 * begins inside a word, which is replaced by it, and must be the very start of a node. One word
 * more than `count` is read.
 *
 * A small integer that is read with the zeros before it looks like a round address below 4 GB. For
 * such an address, only the node's entry in `is_doubtful` is set.
 */
void ht_scan_nodes_find_unaligned(const struct ht_scan_nodes *nodes, uintptr_t *words, size_t count,
				  uint32_t *found, _Atomic bool *is_doubtful);
