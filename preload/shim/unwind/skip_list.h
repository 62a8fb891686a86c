/*
 * An ordered set whose nodes are members of the caller's structures, and whose operations take
 * logarithmic time. The caller provides the lock. A child that another thread forks in the middle
 * of a change still finds a valid set, since every single store leaves one.
 */
#pragma once

#include <stdint.h>

enum {
	HT_SKIP_LEVELS = 8 /* Each links a quarter of the nodes of the level below. */
};

struct ht_skip_node {
	uintptr_t key;
	struct ht_skip_node *_Atomic next[HT_SKIP_LEVELS];
};

/* Zero-initialize it. */
struct ht_skip_list {
	struct ht_skip_node head;
};

/* No other node of the list may have that key. */
void ht_skip_list_insert(struct ht_skip_list *list, struct ht_skip_node *node, uintptr_t key);
/* Does nothing if the node is not in the list. */
void ht_skip_list_remove(struct ht_skip_list *list, struct ht_skip_node *node);
/* The node with the greatest key that is at most `key`, or NULL. */
struct ht_skip_node *ht_skip_list_floor(struct ht_skip_list *list, uintptr_t key);
