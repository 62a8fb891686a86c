/*
 * Poisson sampling over bytes: each thread counts down an exponentially distributed distance, and
 * the allocation that crosses it is recorded. A release is recorded only if its block is in the
 * set of sampled blocks, a hash table that all threads share.
 */
#pragma once

#include "preload/shim/base/state.h"

enum {
	HT_SAMPLE_BUCKET_BITS = 14,
	HT_BUCKETS_PER_WORD = 32
};

/*
 * Every release looks here, so it is small: a bit for each bucket that may hold a sampled block.
 * A word's upper half counts how often one of its bits was set, so that a race can be noticed.
 */
extern _Atomic uint64_t
	ht_sample_filter[(1 << HT_SAMPLE_BUCKET_BITS) / HT_BUCKETS_PER_WORD] HT_HIDDEN;

static HT_INLINE size_t ht_sample_bucket(uintptr_t block)
{
	/* Neighbours share a cache line of the filter. The sum spreads page-aligned blocks. */
	return ((block >> 4) + (block >> (4 + HT_SAMPLE_BUCKET_BITS))) %
	       (1 << HT_SAMPLE_BUCKET_BITS);
}

static HT_INLINE bool ht_may_be_sampled(uintptr_t block)
{
	size_t bucket = ht_sample_bucket(block);
	uint32_t bits = (uint32_t)atomic_load_explicit(
		&ht_sample_filter[bucket / HT_BUCKETS_PER_WORD], memory_order_relaxed);
	return bits >> bucket % HT_BUCKETS_PER_WORD & 1;
}

/* Counts the allocation. If it returns false, ht_sampling_take() must follow. */
static HT_INLINE bool ht_sampling_skips(size_t size)
{
	ht_self.last_sample = 0;
	ht_self.bytes_until_sample -= (int64_t)size;
	return ht_self.bytes_until_sample > 0;
}

/* Before the real call: counts the allocation only if it is sure not to be a sample. */
static HT_INLINE bool ht_sampling_skips_in_advance(size_t size)
{
	int64_t left = ht_self.bytes_until_sample;
	if (ht_unlikely(left <= 0 || size >= (uint64_t)left))
		return false;
	ht_self.last_sample = 0;
	ht_self.bytes_until_sample = left - (int64_t)size;
	return true;
}

/* True for most blocks that were not sampled, and never for one that was. */
static HT_INLINE bool ht_sampling_rules_out(uintptr_t block)
{
	if (ht_unlikely(ht_may_be_sampled(block)))
		return false;
	ht_self.last_sample = 0;
	return true;
}

/* Draws the next distance. Returns whether the block is a sample, which is then in the set. */
bool ht_sampling_take(uintptr_t block, size_t size);
/* Returns false, and counts a lost event, if there is no memory. */
bool ht_sampling_remember(uintptr_t block);
/* Returns whether the block was in the set. */
bool ht_sampling_forget(uintptr_t block);
/*
 * For the start of a session. The first restarts the calling thread's count; the second does all.
 */
void ht_sampling_reset_thread(void);
void ht_sampling_reset(void);
