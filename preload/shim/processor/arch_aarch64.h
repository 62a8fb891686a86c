/* The arm64 part of arch.h. */
#pragma once

#include <stdint.h>

#define HT_HAS_FAST_WALK 1
/* A call leaves its return address in a register, which the callee saves anywhere in its frame. */
#define HT_HAS_LINK_REGISTER 1
#define HT_LARGEST_PAGE 65536

/* Registers go by their DWARF numbers: x29, x30, sp and pc. */
enum {
	HT_BP = 29,
	HT_LINK_REGISTER = 30,
	HT_SP = 31,
	HT_IP = 32,
	HT_REGISTERS
};
/* A bit for each register below HT_IP. */
typedef uint32_t ht_register_bits;

/* It has distances in place of two more pointers, so that it is passed in registers. */
typedef struct {
	const uintptr_t *slot;
	int32_t to_sp;
	int32_t to_saved_bp;
} ht_caller;

/* `slot` holds the return address, and `sp` is the stack pointer after the return. */
static inline ht_caller ht_caller_in(const uintptr_t *slot, uintptr_t sp, const uintptr_t *saved_bp)
{
	return (ht_caller){ slot, (int32_t)(sp - (uintptr_t)slot), (int32_t)(saved_bp - slot) };
}

/* clang's __builtin_dwarf_cfa() gives the frame pointer instead. */
#ifdef __clang__
#define HT_SP_AT_ENTRY() ((uintptr_t)__builtin_sponentry())
#else
#define HT_SP_AT_ENTRY() ((uintptr_t)__builtin_dwarf_cfa())
#endif

/* The hook's frame pointer leads to the caller's x29, and then the return address. */
#define HT_CALLER()                                                                       \
	ht_caller_in((const uintptr_t *)__builtin_frame_address(0) + 1, HT_SP_AT_ENTRY(), \
		     __builtin_frame_address(0))

static inline const uintptr_t *ht_caller_slot(ht_caller caller)
{
	return caller.slot;
}

static inline const uintptr_t *ht_caller_saved_bp(ht_caller caller)
{
	return caller.slot + caller.to_saved_bp;
}

static inline uintptr_t ht_caller_sp(ht_caller caller)
{
	return (uintptr_t)caller.slot + (uintptr_t)caller.to_sp;
}

/*
 * Pointer authentication puts a signature in the upper bits of a saved return address. Which bits
 * those are depends on the kernel, so we see what xpaclri clears. Older processors ignore that
 * instruction. The operand is constant, so that one result can serve many addresses.
 */
static inline uintptr_t ht_without_signature(uintptr_t address)
{
	uintptr_t kept_bits;
	__asm__("mov x30, (1 << 55) - 1; hint 7; mov %0, x30" : "=r"(kept_bits) : : "x30");
	return address & kept_bits;
}

static inline uintptr_t ht_thread_pointer(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

/* syscall() is avoided: another preloaded library may replace it, and not be initialized yet. */
#define HT_HAS_BARE_SYSCALL 1
static inline long ht_bare_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;
	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
}
