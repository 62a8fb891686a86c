/* Disjoint address ranges, in order. Zero-initialise it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Only start and end mean anything to the map, which copies the rest into each piece. */
struct ht_range {
	uint64_t start;
	uint64_t end;
	uint64_t birth;
	uint32_t tag;
	uint32_t owner;
	uint8_t protection;
};

struct ht_range_map {
	void *root;
	uint64_t bytes;
	bool failed; /* Memory ran out, and a range was dropped. */
};

/* The first range that ends above address, or NULL. It is valid until the map changes. */
const struct ht_range *ht_range_map_next(const struct ht_range_map *map, uint64_t address);

/* Its place must be free. Neighbours that differ in nothing but their place are joined. */
void ht_range_map_add(struct ht_range_map *map, struct ht_range range);
/* Cuts out the first piece that lies from start up to end. Returns false if there is none. */
bool ht_range_map_take(struct ht_range_map *map, uint64_t start, uint64_t end,
		       struct ht_range *ret);
void ht_range_map_protect(struct ht_range_map *map, uint64_t start, uint64_t end,
			  uint8_t protection);
void ht_range_map_deinit(struct ht_range_map *map); /* Leaves it empty and usable. */
