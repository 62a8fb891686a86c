#include "common/base/index_map.h"

#include <stdlib.h>

static bool grow(struct ht_index_map *map)
{
	struct ht_index_map grown = { .capacity = map->capacity ? map->capacity * 2 : 64,
				      .count = map->count };
	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return false;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].index)
			*ht_index_map_slot(&grown, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = grown;
	return true;
}

bool ht_index_map_put(struct ht_index_map *map, uint64_t key, uint32_t index)
{
	if (map->count * 4 >= map->capacity * 3 && !grow(map))
		return false;
	struct ht_index_slot *slot = ht_index_map_slot(map, key);
	map->count += !slot->index;
	*slot = (struct ht_index_slot){ .key = key, .index = index };
	return true;
}

void ht_index_map_remove(struct ht_index_map *map, uint64_t key)
{
	if (!ht_index_map_get(map, key))
		return;
	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(ht_index_map_slot(map, key) - map->slots);
	/* Backward-shift deletion: move up each later entry whose probes pass the hole. */
	for (size_t at = (hole + 1) & mask; map->slots[at].index; at = (at + 1) & mask) {
		size_t home = ht_hash_word(map->slots[at].key) & mask;
		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].index = 0;
	map->count--;
}

void ht_index_map_deinit(struct ht_index_map *map)
{
	free(map->slots);
	*map = (struct ht_index_map){ 0 };
}
