/*
 * A hash map from 64-bit keys to non-zero 32-bit indices, with linear probing. It is at most three
 * quarters full, so every probe ends at a free slot. Zero-initialize it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct __attribute__((packed, aligned(4))) ht_index_slot {
	uint64_t key;
	uint32_t index; /* 0 marks a free slot. */
};

struct ht_index_map {
	struct ht_index_slot *slots;
	size_t capacity; /* 0 or a power of two. */
	size_t count;
};

static inline uint64_t ht_hash_word(uint64_t word)
{
	word *= 0x9e3779b97f4a7c15u;
	word ^= word >> 32;
	word *= 0xd6e8feb86659fd93u;
	return word ^ word >> 32;
}

static inline uint64_t ht_hash_bytes(const char *bytes, size_t length)
{
	uint64_t hash = ht_hash_word(length), word;
	for (; length >= sizeof(word); bytes += sizeof(word), length -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		hash = ht_hash_word(hash ^ word);
	}
	word = 0;
	memcpy(&word, bytes, length);
	return ht_hash_word(hash ^ word);
}

/* The slot that holds key, or the free one where it belongs. The map must have slots. */
static inline struct ht_index_slot *ht_index_map_slot(const struct ht_index_map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t at = ht_hash_word(key) & mask;
	while (map->slots[at].index && map->slots[at].key != key)
		at = (at + 1) & mask;
	return &map->slots[at];
}

/* Returns 0 if key is absent. */
static inline uint32_t ht_index_map_get(const struct ht_index_map *map, uint64_t key)
{
	return map->capacity ? ht_index_map_slot(map, key)->index : 0;
}

/* Adds or replaces. Returns false when memory runs out. */
bool ht_index_map_put(struct ht_index_map *map, uint64_t key, uint32_t index);
void ht_index_map_remove(struct ht_index_map *map, uint64_t key);
void ht_index_map_deinit(struct ht_index_map *map); /* Leaves it empty and usable. */
