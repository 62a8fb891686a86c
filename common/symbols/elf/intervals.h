/*
 * A set of address intervals that can nest or overlap, each with a value. Zero-initialise it, add
 * the intervals, sort, and then search. Sorting is by start, outermost first, and links each
 * interval to the nearest one that encloses it, so a search is a bisection and a walk outwards.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/array.h"

struct ht_interval {
	uint64_t start;
	uint64_t end;
	uint32_t value;
	uint32_t outer; /* The distance back to the nearest one that encloses this, or 0. */
};

struct ht_intervals {
	HT_ARRAY(struct ht_interval) list;
};

/* Ignores an empty interval. Returns false when memory runs out. */
bool ht_intervals_add(struct ht_intervals *intervals, uint64_t start, uint64_t end, uint32_t value);
void ht_intervals_sort(struct ht_intervals *intervals);
void ht_intervals_deinit(struct ht_intervals *intervals);

/*
 * The innermost interval that holds address, or NULL. Of equal intervals, that with the highest
 * value.
 */
const struct ht_interval *ht_intervals_find(const struct ht_intervals *intervals, uint64_t address);
/* The last interval that starts at or before address, whether or not it reaches it, or NULL. */
const struct ht_interval *ht_intervals_preceding(const struct ht_intervals *intervals,
						 uint64_t address);
/* The next interval out from inner that holds address, or NULL. */
const struct ht_interval *ht_intervals_next(const struct ht_intervals *intervals,
					    const struct ht_interval *inner, uint64_t address);
