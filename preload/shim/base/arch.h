/* What differs between processors. Only x86-64 has a stack walker of its own. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __x86_64__
#include "preload/shim/base/arch_x86_64.h"
#else
#define HT_HAS_FAST_WALK 0
#define HT_LARGEST_PAGE 65536

/* Where a hook was called from. HT_CALLER() must be written in the hook itself. */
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

#if defined(__x86_64__) || defined(__aarch64__)
/* Calls function on another stack, in a way that an unwinder can follow back. */
void ht_call_on_stack(void *argument, void (*function)(void *), void *stack_top);
#else
static inline void ht_call_on_stack(void *argument, void (*function)(void *), void *stack_top)
{
	(void)stack_top;
	function(argument);
}
#endif
