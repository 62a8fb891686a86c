/*
 * Finds which root holds each node, by a breadth-first search from all roots at once.
 *
 * A node gets the nearest root. Where a pointer leads to a node with another root, both roots reach
 * that node, and so it and all that it leads to are *shared*. The nodes that are not shared are
 * exactly those that their root dominates. This takes linear time, and needs no reversed edges.
 */
#pragma once

#include "preload/writer/scan/graph.h"

/* A mark is one of the first two for an unreachable node, and otherwise its root's index. */
#define HT_MARK_DIRECT 0u
#define HT_MARK_INDIRECT 0x40000000u
#define HT_MARK_SHARED 0x80000000u /* Added to the index. */

/* How many nodes ahead in `order` a loop asks for what it will need. */
#define HT_PREFETCH_DISTANCE ((size_t)8)

/* Zero-initialize it. */
struct ht_marking {
	uint32_t *marks;
	uint32_t *parents; /* The node before each on its shortest path, or HT_NO_NODE. */
	uint32_t *order;   /* The reachable nodes, each after its parent. */
	size_t reached;
};

static inline bool ht_is_unreachable(uint32_t mark)
{
	return mark == HT_MARK_DIRECT || mark == HT_MARK_INDIRECT;
}

/* Returns false when memory runs out. */
bool ht_mark_nodes(struct ht_marking *marking, size_t node_count,
		   const struct ht_pointer_graph *graph, const struct ht_scan_roots *roots);
void ht_marking_deinit(struct ht_marking *marking);
