/*
 * An intercepted allocator also serves the shim's own calls, and those that our malloc forwards to
 * it and records itself. Such calls are muted: the allocator's back end does not record them.
 */
#pragma once

#include "preload/shim/base/state.h"
#include "preload/shim/elf/image.h"

/*
 * Counts the shim's muted calls, so that a trial allocation shows whether it would have been seen.
 */
extern _Atomic unsigned ht_muted_shim_calls HT_HIDDEN;

static HT_INLINE bool ht_is_muted(void)
{
	if (ht_likely(!(ht_self.in_shim | ht_self.is_below_malloc)))
		return false;
	if (ht_self.in_shim)
		ht_muted_shim_calls++;
	return true;
}

/* Keeps a block from counting twice if our malloc forwards to an allocator that we intercept. */
void ht_mute_hooks_below_malloc(void);
/*
 * For the unknown library whose malloc ours forwards to. If its calloc or realloc calls malloc,
 * that call comes back to our hook, and the block would count twice.
 */
void ht_mute_reentry(const struct ht_image *library);
/* The malloc that ours forwards to, muted or not. */
const void *ht_unmuted_malloc(void);
