/*
 * The set of sampled blocks that are still live: a hash table that all threads share, and that
 * grows with its contents. It may be used in a signal handler, and a call that is abandoned half
 * way leaves it sound.
 */
#pragma once

#include "preload/shim/base/system.h"

enum {
	HT_FILTER_BITS_PER_WORD = 32
};

struct ht_sample_table {
	size_t filter_mask; /* The number of the filter's bits, less one. */
	size_t bucket_count;
	struct ht_sample_line *lines; /* The first line of each bucket, and then the spare ones. */
	_Alignas(64) _Atomic size_t spares_taken;
	/*
	 * Every release looks here. A bit is set if a block of the set may hash to it, and few are.
	 * A word's upper half counts how often one of its bits was set, so that a race is noticed.
	 */
	_Alignas(64) _Atomic uint64_t filter[];
};

extern struct ht_sample_table *_Atomic ht_samples HT_HIDDEN;

static HT_INLINE size_t ht_sample_hash(uintptr_t block)
{
	/* Neighbours share a cache line of the filter. The sum spreads page-aligned blocks. */
	return (block >> 4) + (block >> 18);
}

/* False for nearly all blocks that are not in the set, and never for one that is. */
static HT_INLINE bool ht_may_be_sampled(uintptr_t block)
{
	/* Acquire, matched by the exchange in switch_to(): the new table is complete. */
	struct ht_sample_table *table = atomic_load_explicit(&ht_samples, memory_order_acquire);
	size_t bit = ht_sample_hash(block) & table->filter_mask;
	uint32_t bits = (uint32_t)atomic_load_explicit(
		&table->filter[bit / HT_FILTER_BITS_PER_WORD], memory_order_relaxed);
	return bits >> bit % HT_FILTER_BITS_PER_WORD & 1;
}

/* Returns false, and counts a lost event, if there is no memory. */
bool ht_sample_set_add(uintptr_t block);
/* Returns whether the block was in the set. */
bool ht_sample_set_remove(uintptr_t block);
void ht_sample_set_clear(void);
