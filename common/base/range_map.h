/* An ordered set of disjoint address ranges, kept in a tsearch(3) tree. Zero-initialize it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * The map interprets only start and end, which is exclusive. A range that is split passes the other
 * fields on to each piece.
 */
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

/*
 * The range must not overlap any other. It is merged with adjacent ranges whose other fields are
 * equal.
 */
void ht_range_map_add(struct ht_range_map *map, struct ht_range range);
/* Removes the lowest piece that lies between start and end. Returns false if there is none. */
bool ht_range_map_take(struct ht_range_map *map, uint64_t start, uint64_t end,
		       struct ht_range *ret);
/* Sets the protection of all that lies between start and end, splitting ranges as needed. */
void ht_range_map_protect(struct ht_range_map *map, uint64_t start, uint64_t end,
			  uint8_t protection);
void ht_range_map_deinit(struct ht_range_map *map); /* Leaves it empty and usable. */
