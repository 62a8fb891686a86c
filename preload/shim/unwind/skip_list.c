#include "preload/shim/unwind/skip_list.h"

#include <stddef.h>

/* Finds, on each level, the last node whose key is below `key`. */
static void find_predecessors(struct ht_skip_list *list, uintptr_t key,
			      struct ht_skip_node *ret[static HT_SKIP_LEVELS])
{
	struct ht_skip_node *node = &list->head;
	for (int level = HT_SKIP_LEVELS; level--;) {
		for (struct ht_skip_node *next; (next = node->next[level]) && next->key < key;)
			node = next;
		ret[level] = node;
	}
}

/* A hash of the key stands in for the coin that is usually tossed. */
static int height_of(uintptr_t key)
{
	uint64_t hash = (uint64_t)key * 0x9e3779b97f4a7c15u;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93u;
	int height = 1 + __builtin_clzll(hash | 1) / 2;
	return height < HT_SKIP_LEVELS ? height : HT_SKIP_LEVELS;
}

void ht_skip_list_insert(struct ht_skip_list *list, struct ht_skip_node *node, uintptr_t key)
{
	struct ht_skip_node *before[HT_SKIP_LEVELS];
	find_predecessors(list, key, before);
	node->key = key;
	for (int level = 0, height = height_of(key); level < height; level++) {
		node->next[level] = before[level]->next[level];
		before[level]->next[level] = node;
	}
}

void ht_skip_list_remove(struct ht_skip_list *list, struct ht_skip_node *node)
{
	struct ht_skip_node *before[HT_SKIP_LEVELS];
	find_predecessors(list, node->key, before);
	for (int level = HT_SKIP_LEVELS; level--;)
		if (before[level]->next[level] == node)
			before[level]->next[level] = node->next[level];
}

struct ht_skip_node *ht_skip_list_floor(struct ht_skip_list *list, uintptr_t key)
{
	struct ht_skip_node *before[HT_SKIP_LEVELS];
	find_predecessors(list, key, before);
	struct ht_skip_node *next = before[0]->next[0];
	if (next && next->key == key)
		return next;
	return before[0] == &list->head ? NULL : before[0];
}
