/*
 * Numbers the call stacks. Each distinct stack is a node of one tree, whose parent is the same
 * stack without its innermost frame. A node's index is the number of its `t` record; node 0 is
 * the empty stack. Nodes are never removed, but each part of a rotated recording has a tree of its
 * own.
 *
 * The tree may grow on a thread that cannot print, so it collects the records that are due as
 * *definitions*, which must be printed before anything that refers to them.
 *
 * Once the tree has reached its limit, a new stack is *pooled*: it keeps only its innermost frames,
 * below a marker. When those have added another eighth to the tree, it is the marker alone.
 */
#pragma once

#include "common/base/array.h"
#include "common/base/index_map.h"
#include "preload/protocol/protocol.h"
#include "preload/writer/output/output.h"

enum {
	HT_FRAMES_COPIED_AT_ONCE = 8,
	HT_POOL_SHARE = 8 /* What is pooled may exceed a limit by one part in this many. */
};

/* Indexes of nodes, addresses and allocation infos stay below this, to leave a bit for a flag. */
#define HT_INDEX_LIMIT 0x80000000u

/*
 * A stack that changes at its inner end, with the node of each of its prefixes remembered. Both
 * arrays are indexed by depth: [1] is the outermost frame, and [0] stands for the empty stack.
 * Zero-initialize it.
 */
struct ht_stack_path {
	size_t depth;
	size_t resolved; /* nodes[] is valid up to this depth. */
	uint64_t ips[HT_MAX_FRAMES + 2 + HT_FRAMES_COPIED_AT_ONCE];
	uint32_t nodes[HT_MAX_FRAMES + 2];
};

struct ht_stack_node {
	uint32_t address; /* The number of its innermost frame's `i` record. */
	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t first_info; /* Belongs to allocation_infos.c; here it costs no extra cache miss. */
};

struct ht_node_definition {
	uint32_t address;
	uint32_t parent;
};

/* Zero-initialize it. */
struct ht_stack_definitions {
	HT_ARRAY(uint64_t) addresses;
	HT_ARRAY(struct ht_node_definition) nodes;
	uint32_t exceeded_limit; /* If not 0, a warning is due. */
};

struct ht_stack_tree {
	_Alignas(HT_CACHE_LINE) HT_ARRAY(struct ht_stack_node) nodes;
	struct ht_index_map unlisted_children; /* By parent and address; see LISTED_CHILDREN. */
	struct ht_index_map addresses;	       /* From return address to `i` record. */
	uint32_t address_count;
	uint32_t limit; /* Of nodes. */
	bool is_full;
	uint64_t shim_start; /* Frames from here up to shim_end are left out of stacks. */
	uint64_t shim_end;
	struct ht_stack_definitions unprinted;
};

/* Carries stacks over from the tree of the part that has been finished to that of the next. */
struct ht_stack_transfer {
	struct ht_stack_tree *tree;
	struct ht_stack_tree earlier;
	struct ht_output *output;
	/* These two are by node of the earlier tree. The second is 0 until it is carried over. */
	uint32_t *parents;
	uint32_t *nodes;
	uint32_t *addresses; /* The same by `i` record. */
};

void ht_stack_tree_init(struct ht_stack_tree *tree, const struct ht_start *start);

/* Prints the `i` and `t` records, and leaves the definitions empty. */
void ht_stack_definitions_print(struct ht_stack_definitions *definitions, struct ht_output *output);

/* Returns the node of the path's stack. What is new goes into tree->unprinted. */
uint32_t ht_stack_tree_resolve(struct ht_stack_tree *tree, struct ht_stack_path *path);

/* The node of a stack of which nothing is kept. */
uint32_t ht_stack_tree_pool_root(struct ht_stack_tree *tree);

/*
 * Forgets the return addresses from start up to end, so that they are named anew when other code is
 * loaded there. Returns whether any was known; if so, every path's `resolved` must be zeroed.
 */
bool ht_stack_tree_forget_range(struct ht_stack_tree *tree, uint64_t start, uint64_t end);

/* Empties the tree. Until the transfer ends, only ht_stack_transfer_node() may add to it. */
void ht_stack_transfer_begin(struct ht_stack_transfer *transfer, struct ht_stack_tree *tree,
			     struct ht_output *output);
/* Takes a node of the earlier tree, and returns the same stack's node in the new one, printed. */
uint32_t ht_stack_transfer_node(struct ht_stack_transfer *transfer, uint32_t earlier);
/* Afterwards every path's `resolved` must be zeroed. */
void ht_stack_transfer_end(struct ht_stack_transfer *transfer);

/* Returns count as an index, or ends the recording if it has reached HT_INDEX_LIMIT. */
uint32_t ht_checked_index(size_t count);

/*
 * To spare a branch that cannot be predicted, this reads and writes at least
 * HT_FRAMES_COPIED_AT_ONCE frames, however few are asked for.
 */
static inline void ht_copy_frames(uint64_t *to, const uint64_t *frames, size_t count)
{
	memcpy(to, frames, HT_FRAMES_COPIED_AT_ONCE * sizeof(*frames));
	if (ht_unlikely(count > HT_FRAMES_COPIED_AT_ONCE))
		memcpy(to, frames, count * sizeof(*frames));
}

/* Keeps the `kept` outermost frames and puts `added` frames on top, with ht_copy_frames(). */
static inline void ht_stack_path_update(struct ht_stack_path *path, size_t kept,
					const uint64_t *frames, size_t added)
{
	ht_copy_frames(path->ips + kept + 1, frames, added);
	path->depth = kept + added;
	path->resolved = path->resolved < kept ? path->resolved : kept;
}
