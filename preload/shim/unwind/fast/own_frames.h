/*
 * Recovers the registers that a hook was called with. The hooks do not store them, since only a
 * rare frame needs one. Instead the shim's own frames are unwound, to see where they saved them.
 */
#pragma once

#include "preload/shim/base/arch.h"
#include "preload/shim/unwind/fast/unwinder.h"
#include "preload/shim/unwind/general_cache.h"

/* `captured` is from ht_capture_registers(), always at one place. Returns false on failure. */
bool ht_own_frames_locate(struct ht_own_frames *own, const uintptr_t captured[HT_REGISTERS],
			  ht_caller caller);

static inline uintptr_t ht_own_frames_register(const struct ht_own_frames *own,
					       const uintptr_t captured[HT_REGISTERS],
					       unsigned number)
{
	const uintptr_t *origin = (const uintptr_t *)captured[HT_SP];
	return own->saved >> number & 1 ? origin[own->register_places[number]] : captured[number];
}
