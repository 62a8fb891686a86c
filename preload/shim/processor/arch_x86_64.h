/* The x86-64 part of arch.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HT_HAS_FAST_WALK 1
#define HT_HAS_LINK_REGISTER 0
#define HT_LARGEST_PAGE 4096

/* Registers go by their DWARF numbers: rbp, rsp and rip. */
enum {
	HT_BP = 6,
	HT_SP = 7,
	HT_IP = 16,
	HT_REGISTERS
};
/* A bit for each register below HT_IP. */
typedef uint16_t ht_register_bits;

typedef struct {
	const uintptr_t *frame;	   /* The hook's own: the caller's rbp, then the return address. */
	const uintptr_t *saved_bp; /* `frame`, unless frames were skipped. */
} ht_caller;

#define HT_CALLER() ((ht_caller){ __builtin_frame_address(0), __builtin_frame_address(0) })

/* `slot` holds the return address, and `sp` is the stack pointer after the return. */
static inline ht_caller ht_caller_in(const uintptr_t *slot, uintptr_t sp, const uintptr_t *saved_bp)
{
	(void)sp;
	return (ht_caller){ slot - 1, saved_bp };
}

static inline const uintptr_t *ht_caller_slot(ht_caller caller)
{
	return caller.frame + 1;
}

static inline const uintptr_t *ht_caller_saved_bp(ht_caller caller)
{
	return caller.saved_bp;
}

static inline uintptr_t ht_caller_sp(ht_caller caller)
{
	return (uintptr_t)(caller.frame + 2);
}

/* Return addresses are never signed here. */
static inline uintptr_t ht_without_signature(uintptr_t address)
{
	return address;
}

static inline uintptr_t ht_thread_pointer(void)
{
	uintptr_t pointer;
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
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
