/*
 * Poisson sampling over bytes: each thread counts down an exponentially distributed distance, and
 * the allocation that crosses it is recorded. A release is recorded only if its block is in the
 * set of sampled blocks.
 */
#pragma once

#include "preload/shim/base/state.h"
#include "preload/shim/record/sample_set.h"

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
/*
 * For the start of a session. The first restarts the calling thread's count; the second does all.
 */
void ht_sampling_reset_thread(void);
void ht_sampling_reset(void);
