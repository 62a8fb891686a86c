/*
 * What hooks call to record allocations, releases and resizes. Each function leaves errno alone.
 * The order matters: an event must be published before another thread can act on its address.
 */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/shim/base/state.h"
#include "preload/shim/record/sampling.h"

/* These write an event without looking at the mode. Hooks use the functions further down. */
void ht_record_alloc(enum ht_event_kind kind, uintptr_t block, size_t size, ht_caller caller);
void ht_record_word(enum ht_event_kind kind, uintptr_t word);

void ht_on_alloc_slow(uintptr_t block, size_t size, ht_caller caller);
void ht_on_release_slow(uintptr_t block);
void ht_drop_stale_sample(uintptr_t block);

/* Call for every new block while sampling. A sample at its address was released unseen. */
static HT_INLINE void *ht_checked_against_samples(const void *block)
{
	if (ht_unlikely(ht_may_be_sampled((uintptr_t)block)))
		ht_drop_stale_sample((uintptr_t)block);
	return (void *)block;
}

/* Call before the program can see the block. */
static HT_INLINE void ht_on_alloc(const void *block, size_t size, ht_caller caller)
{
	enum ht_mode mode = ht_mode(&ht_process.alloc_mode);
	if (ht_unlikely(!block))
		return;
	if (ht_likely(mode == HT_MODE_ALL))
		ht_record_alloc(HT_EVENT_ALLOC, (uintptr_t)block, size, caller);
	else if (mode == HT_MODE_SAMPLE && ht_sampling_skips(size))
		ht_checked_against_samples(block);
	else if (mode != HT_MODE_OFF)
		ht_on_alloc_slow((uintptr_t)block, size, caller);
	/* A tail call would give up the frame that `caller` describes. */
	__asm__ volatile("");
}

/* Call before the allocator can give the address to anyone else. */
static HT_INLINE void ht_on_release(const void *block)
{
	enum ht_mode mode = ht_mode(&ht_process.release_mode);
	if (ht_unlikely(!block))
		return;
	if (ht_likely(mode == HT_MODE_ALL))
		ht_record_word(HT_EVENT_RELEASE, (uintptr_t)block);
	else if (mode == HT_MODE_SAMPLE ? !ht_sampling_rules_out((uintptr_t)block)
					: mode != HT_MODE_OFF)
		ht_on_release_slow((uintptr_t)block);
}

/*
 * Another thread or a coroutine may be given the old address before realloc returns, but the call
 * may also fail and leave the block as it was. So a resize is two events: an intent before the real
 * call, and an outcome after it. `resized` is NULL if the call failed or, for size 0, released the
 * block.
 */
struct ht_resize {
	uintptr_t old;
	enum {
		HT_RESIZE_UNTRACKED, /* There is no old block, or it is not recorded. */
		HT_RESIZE_ANNOUNCED,
		HT_RESIZE_SAMPLED /* Announced, and taken out of the set of sampled blocks. */
	} state;
	bool is_temporary; /* It is the sample that the thread's previous call took. */
	bool is_zoomed;	   /* A zoom has been told of the intent. */
};

struct ht_resize ht_before_resize(const void *block);
void ht_after_resize(struct ht_resize resize, const void *resized, size_t size, ht_caller caller);

/*
 * For a block that the C or C++ runtime would free for a leak checker. It is still in use, and may
 * be older than the recording.
 */
void ht_on_runtime_release(const void *block);
