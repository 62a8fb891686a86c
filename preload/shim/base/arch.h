/* What differs between processors. x86-64 and arm64 have a stack walker of their own. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#include "preload/shim/processor/arch_x86_64.h"
#elif defined(__aarch64__)
#include "preload/shim/processor/arch_aarch64.h"
#else
#define HT_HAS_FAST_WALK 0
#define HT_HAS_LINK_REGISTER 1
#define HT_LARGEST_PAGE 65536
#endif

/*
 * An ht_caller says where a hook was called from. HT_CALLER() must be written in the hook itself,
 * and the hook must not return or make a tail call while the result is in use.
 */
#if HT_HAS_FAST_WALK
/* Calls function on another stack, in a way that an unwinder can follow back. */
void ht_call_on_stack(void *argument, void (*function)(void *), void *stack_top);

static inline uintptr_t ht_caller_ip(ht_caller caller)
{
	return ht_without_signature(*ht_caller_slot(caller));
}

static inline uintptr_t ht_caller_bp(ht_caller caller)
{
	return *ht_caller_saved_bp(caller);
}

/* A frame further out. Only plain libunwind can start from it, since its `bp` is unknown. */
static inline ht_caller ht_caller_at(uintptr_t ip, uintptr_t sp)
{
	const uintptr_t *slot = (const uintptr_t *)sp - 1;
	while (HT_HAS_LINK_REGISTER && ht_without_signature(*slot) != ip)
		slot--;
	return ht_caller_in(slot, sp, slot - 1);
}
#else
typedef struct {
	uintptr_t ip;
} ht_caller;

#define HT_CALLER() ((ht_caller){ (uintptr_t)__builtin_return_address(0) })

static inline ht_caller ht_caller_at(uintptr_t ip, uintptr_t sp)
{
	(void)sp;
	return (ht_caller){ ip };
}

static inline uintptr_t ht_caller_ip(ht_caller caller)
{
	return caller.ip;
}

static inline void ht_call_on_stack(void *argument, void (*function)(void *), void *stack_top)
{
	(void)stack_top;
	function(argument);
}
#endif

#ifndef __x86_64__
/* It must be at least a release, or a ring could hold several late events. */
static inline uint64_t ht_increment_alone(_Atomic uint64_t *counter)
{
	return (*counter)++;
}

static inline bool ht_replace_alone(_Atomic uintptr_t *word, uintptr_t old, uintptr_t value)
{
	return atomic_compare_exchange_strong(word, &old, value);
}

static inline void ht_prefetch_for_writing(const void *address)
{
	__builtin_prefetch(address, 1);
}
#endif
