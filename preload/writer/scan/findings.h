/*
 * Sums up marked nodes by stack, and prints that. The sums hold nothing of the program's memory.
 *
 * Below each holder is a tree whose *branches* follow the shortest paths to its blocks. A branch
 * has the blocks of one stack. A list or a tree of the program's would make an endless chain of
 * them, so a block joins a branch further up if that has its stack.
 */
#pragma once

#include "preload/writer/scan/marking.h"

/* A holder is a branch of depth 0, whose `trace` is the mark of its nodes. */
struct ht_holder_branch {
	struct ht_block_sum own;
	struct ht_block_sum held; /* With all below it. */
	uint32_t trace;
	uint32_t depth;
	uint32_t parent;
	uint32_t first_child; /* This and the next link only the branches that are printed. */
	uint32_t next_sibling;
};

/* Zero-initialize it. */
struct ht_scan_findings {
	HT_ARRAY(struct ht_unreachable_record) unreachable;
	struct ht_block_sum all_unreachable;
	HT_ARRAY(struct ht_holder_branch) branches; /* Branch 0 is the parent of the holders. */
	struct ht_block_sum small_holders[2];	    /* Those left out: retained, and shared. */
};

/* Overwrites marking->parents. Returns false when memory runs out. */
bool ht_scan_findings_sum(struct ht_scan_findings *findings, const struct ht_scan_nodes *nodes,
			  struct ht_marking *marking, const struct ht_scan_roots *roots);
/* Prints the records between `#scan` and `#scan-end`. */
void ht_scan_findings_print(const struct ht_scan_findings *findings,
			    const struct ht_scan_roots *roots, struct ht_output *output);
void ht_scan_findings_deinit(struct ht_scan_findings *findings);
