/*
 * jemalloc calls hooks through a dispatcher, which copies each of its four slots under a sequence
 * lock and so costs several times as much as malloc. While our hooks are the only ones, the calls
 * of that dispatcher come straight to us. Any doubt leaves them as they are, which only costs time.
 */
#pragma once

#include "preload/shim/allocators/jemalloc_tree.h"
#include "preload/shim/base/state.h"

#if HT_HAS_FAST_WALK
#include "preload/shim/patch/detour_x86_64.h"
#include "preload/shim/unwind/x86_64/walk.h"

/* The way around one dispatcher: that of allocations, or that of releases. */
struct ht_bypass {
	struct ht_detour detour;
	uintptr_t destination; /* Takes the dispatcher's arguments. */
	_Atomic int tries_left;
};

struct ht_bypasses {
	/* The sequence number of the slot that the next hooks would take. */
	const volatile size_t *next_slot;
	size_t next_slot_when_vacant;
	const void *eh_frame_hdr;
	struct ht_bypass alloc;
	struct ht_bypass release;
};

/* Only the first jemalloc in a process is bypassed. */
extern struct ht_bypasses ht_bypasses HT_HIDDEN;

/* Call once our hooks are installed, for an image that will never be unloaded. */
void ht_bypasses_open(const struct ht_image *image, const struct ht_jemalloc *jemalloc,
		      uintptr_t alloc_destination, uintptr_t release_destination);
/* Sends every call to the dispatcher again, permanently. */
void ht_bypasses_close(void);

static HT_INLINE bool ht_bypass_is_learning(const struct ht_bypass *bypass)
{
	return atomic_load_explicit(&bypass->tries_left, memory_order_relaxed) > 0;
}

/* For a hook. `passed` is what its dispatcher must have been given, ending in the arguments. */
void ht_bypass_learn(struct ht_bypass *bypass, ht_caller caller, const uintptr_t *passed,
		     size_t count);

/*
 * Whether a destination must pass its call on to the dispatcher after all. That is so if the
 * program has installed hooks too. It is also so once a signal handler has allocated: the
 * dispatcher drops the calls of a handler that interrupts it, and we must not record some of those
 * without the rest.
 */
static HT_INLINE bool ht_bypasses_are_unsafe(void)
{
	return *ht_bypasses.next_slot != ht_bypasses.next_slot_when_vacant ||
	       atomic_load_explicit(&ht_has_met_signal_frame, memory_order_relaxed);
}
#endif
