/* What hooks call to have an event recorded. Each leaves errno alone. */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/shim/sampling.h"
#include "preload/shim/state.h"

/* These record whatever the mode is. */
void ht_record_alloc(enum ht_event_kind kind, uintptr_t block, size_t size, ht_caller caller);
void ht_record_word(enum ht_event_kind kind, uintptr_t word);
/* With the stack if caller is not NULL. Does nothing unless a session is running. */
void ht_record_note(enum ht_note_kind kind, const void *payload, size_t size,
		    const ht_caller *caller);
void ht_record_text(enum ht_note_kind kind, const char *text);
void ht_lane_write_note(struct ht_lane *lane, enum ht_note_kind kind, const void *payload,
			size_t size, const ht_caller *caller);

void ht_on_alloc_slow(uintptr_t block, size_t size, ht_caller caller);
void ht_on_release_slow(uintptr_t block);

/* Call before the program can see the block. */
static HT_INLINE void ht_on_alloc(const void *block, size_t size, ht_caller caller)
{
	enum ht_mode mode = ht_mode(&ht_process.alloc_mode);
	if (ht_unlikely(!block))
		return;
	if (ht_likely(mode == HT_MODE_ALL))
		ht_record_alloc(HT_EVENT_ALLOC, (uintptr_t)block, size, caller);
	else if (mode == HT_MODE_SAMPLE ? !ht_sampling_skips(size) : mode != HT_MODE_OFF)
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
 * A resize brackets the real call, because the old address may be reused before that returns.
 * `resized` is NULL if the call failed or, for size 0, released the block.
 */
struct ht_resize {
	uintptr_t old;
	enum {
		HT_RESIZE_UNTRACKED,
		HT_RESIZE_ALONE,
		HT_RESIZE_ANNOUNCED,
		HT_RESIZE_SAMPLED
	} state;
};

struct ht_resize ht_before_resize(const void *block);
void ht_after_resize(struct ht_resize resize, const void *resized, size_t size, ht_caller caller);
