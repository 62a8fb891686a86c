/*
 * The pointers from roots to blocks, and between blocks. They are found in one pass over the
 * program's memory, which several threads share, and are kept in the order of addresses.
 */
#pragma once

#include "preload/writer/scan/batch.h"

/* The root pointers from `first` up to the next run's are this root's. */
struct ht_root_run {
	uint64_t start;
	size_t first;
	uint32_t root;
};

/* Zero-initialize it. */
struct ht_pointer_graph {
	uint32_t *first_edge; /* By node, and one more for the end. */
	HT_ARRAY(uint32_t) edges;
	HT_ARRAY(struct ht_root_pointer) root_pointers;
	HT_ARRAY(struct ht_root_run) runs;
	_Atomic bool *is_doubtful; /* By node; see ht_scan_nodes_find_unaligned(). */
};

static inline size_t ht_run_end(const struct ht_pointer_graph *graph, size_t run)
{
	return run + 1 < graph->runs.count ? graph->runs.items[run + 1].first
					   : graph->root_pointers.count;
}

struct ht_error *ht_pointer_graph_read(struct ht_pointer_graph *graph,
				       const struct ht_scanned_memory *memory);
/* For roots that are not in memory. Returns false when memory runs out. */
bool ht_pointer_graph_add_words(struct ht_pointer_graph *graph, const struct ht_scan_nodes *nodes,
				uint32_t root, const uintptr_t *words, size_t count);
void ht_pointer_graph_deinit(struct ht_pointer_graph *graph); /* Leaves it empty. */
