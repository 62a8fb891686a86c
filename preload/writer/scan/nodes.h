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

/* The node that address points to or into, or HT_NO_NODE. There must be a node. */
static inline uint32_t ht_scan_nodes_find(const struct ht_scan_nodes *nodes, uint64_t address)
{
	const struct ht_node_cluster *cluster = nodes->clusters.items;
	size_t clusters = nodes->clusters.count;
	if (address - cluster->start >= cluster[clusters - 1].end - cluster->start)
		return HT_NO_NODE;
	cluster += ht_partition_point(clusters, i, cluster[i].end <= address);
	if (address < cluster->start)
		return HT_NO_NODE;

	const uint32_t *slice = nodes->slices.items + cluster->first_slice +
				((address - cluster->start) >> cluster->slice_shift);
	const uint64_t *starts = nodes->starts + slice[0];
	uint32_t node = slice[0] - 1 +
			(uint32_t)ht_partition_point(slice[1] - slice[0], i, starts[i] <= address);
	uint64_t offset = address - nodes->starts[node];
	return !offset || offset < ht_node_class(nodes, node)->size ? node : HT_NO_NODE;
}
