/* Takes a stack with the unwinder that HEAPTRACE_UNWIND selects. */
#pragma once

#include "preload/shim/elf/segments.h"
#include "preload/shim/unwind/stack_cache.h"

/*
 * Loads that unwinder; until then, stacks are cut after one frame. Call within the shim's scope,
 * once the C library is initialized. Returns NULL, or what went wrong.
 */
const char *ht_capture_init(void);

/* Puts the caller's stack in the cache. Returns how many outermost frames are unchanged. */
uint32_t ht_capture_stack(struct ht_stack_cache *stack, ht_caller caller);

/* Drops what the unwinders know of those addresses. Call with ht_process.modules_lock held. */
void ht_capture_forget_module(const struct ht_code *code, bool loaded);
