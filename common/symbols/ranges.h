/* Address ranges that can nest or overlap: add them all, sort once, then search. Zero-initialise.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/array.h"

struct ht_range {
	uint64_t start;
	uint64_t end;
	uint32_t value;
	uint32_t outer; /* How far back the nearest range that ends no earlier is, or 0. */
};

struct ht_ranges {
	HT_ARRAY(struct ht_range) list;
};

/* Ignores an empty range. Returns false when memory runs out. */
bool ht_ranges_add(struct ht_ranges *ranges, uint64_t start, uint64_t end, uint32_t value);
void ht_ranges_sort(struct ht_ranges *ranges);
void ht_ranges_deinit(struct ht_ranges *ranges);

/* The innermost range that holds address, or NULL. Of equal ranges, that with the highest value. */
const struct ht_range *ht_ranges_find(const struct ht_ranges *ranges, uint64_t address);
/* The last range that starts at or before address, whether or not it reaches it, or NULL. */
const struct ht_range *ht_ranges_preceding(const struct ht_ranges *ranges, uint64_t address);
/* The next range out from inner that holds address, or NULL. */
const struct ht_range *ht_ranges_next(const struct ht_ranges *ranges, const struct ht_range *inner,
				      uint64_t address);
