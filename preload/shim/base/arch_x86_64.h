/* The x86-64 part of arch.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HT_HAS_FAST_WALK 1
#define HT_LARGEST_PAGE 4096

/*
 * Where a hook was called from: the hook's own frame, which holds the caller's rbp and the return
 * address. HT_CALLER() must be written in the hook itself, and the hook must not return or
 * make a tail call while the result is in use.
 */
typedef struct {
	const uintptr_t *frame;
	const uintptr_t
		*saved_bp; /* Where the caller's rbp is: `frame`, unless frames were skipped. */
} ht_caller;

#define HT_CALLER() ((ht_caller){ __builtin_frame_address(0), __builtin_frame_address(0) })

/* A frame further out. Only plain libunwind can start from it, since its rbp is unknown. */
static inline ht_caller ht_caller_at(uintptr_t ip, uintptr_t sp)
{
	(void)ip;
	return (ht_caller){ (const uintptr_t *)sp - 2, (const uintptr_t *)sp - 2 };
}

static inline uintptr_t ht_caller_bp(ht_caller caller)
{
	return *caller.saved_bp;
}

static inline uintptr_t ht_caller_ip(ht_caller caller)
{
	return caller.frame[1];
}

static inline uintptr_t ht_caller_sp(ht_caller caller)
{
	return (uintptr_t)(caller.frame + 2);
}

/* For a counter that no other thread changes: one instruction, which no signal can divide. */
static inline uint64_t ht_increment_alone(_Atomic uint64_t *counter)
{
	uint64_t previous = 1;
	__asm__ volatile("xaddq %0, %1" : "+r"(previous), "+m"(*counter) : : "memory");
	return previous;
}

/* A compare-and-swap for such a word. */
static inline bool ht_replace_alone(_Atomic uintptr_t *word, uintptr_t old, uintptr_t value)
{
	bool is_replaced;
	__asm__ volatile("cmpxchgq %3, %1"
			 : "=@ccz"(is_replaced), "+m"(*word), "+a"(old)
			 : "r"(value)
			 : "memory");
	return is_replaced;
}

/* syscall() is avoided: another preloaded library may replace it, and not be initialized yet. */
#define HT_HAS_BARE_SYSCALL 1
static inline long ht_bare_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

/* Without -mprfchw, __builtin_prefetch would fetch the cache line only for reading. */
static inline void ht_prefetch_for_writing(const void *address)
{
	__asm__("prefetchw (%0)" : : "r"(address));
}
