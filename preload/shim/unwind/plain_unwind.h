/* libunwind, used in the ordinary way: on other processors, and to verify the fast walk. */
#pragma once

#include "preload/shim/unwind/stack_cache.h"

/*
 * Call within the shim's scope. Returns NULL, or what went wrong. libgcc's unwinder can take
 * libunwind's place, which on arm64 stops at a signed frame (before 1.7) or one frame early (1.8).
 */
const char *ht_plain_unwind_init(bool by_libgcc);
/* Call in every child, before it unwinds. The flag is that of lifecycle/steps.c, and is unused. */
void ht_plain_unwind_reset_in_child(bool may_be_interrupted);

/* Fills stack->addresses and returns their number, which is at least 1. */
size_t ht_plain_unwind(struct ht_stack_cache *stack, ht_caller caller);

/* Whether it can take the stack that is in the cache again, without crashing or deadlocking. */
bool ht_plain_unwind_is_safe(struct ht_stack_cache *stack, ht_caller caller);

struct ht_plain_frame {
	uintptr_t ip;
	uintptr_t sp;
};

/* Finds the frame that holds `local`, a variable of a function close by, and its two callers. */
bool ht_plain_unwind_around(const void *local, struct ht_plain_frame frames[static 3]);

/* libunwind caches by address, so it must hear of every module that is unloaded. */
void ht_plain_unwind_note_unload(void);
/* Whether a module was unloaded since this was last asked for stack. */
bool ht_plain_unwind_saw_unload(struct ht_stack_cache *stack);
