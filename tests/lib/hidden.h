/* For programs that must know of a block without keeping it reachable. */
#pragma once

#include <stdint.h>

#include "tests/lib/check.h"

static inline uintptr_t hide(const void *pointer)
{
	return ~(uintptr_t)pointer;
}

static inline void *reveal(uintptr_t hidden)
{
	return (void *)~hidden;
}

/* Overwrites the pointers that finished calls have left in the stack and in scratch registers. */
static NOINLINE __attribute__((unused)) void wipe_traces(void)
{
	char junk[32 << 10];
	explicit_bzero(junk, sizeof(junk));
#ifdef __x86_64__
	__asm__ volatile(
		".irp r,ax,cx,dx,si,di; xor %%e\\r, %%e\\r; .endr;"
		".irp r,8,9,10,11; xor %%r\\r, %%r\\r; .endr;"
		".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; pxor %%xmm\\r, %%xmm\\r; .endr"
		:
		:
		: "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "xmm0", "xmm1",
		  "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
		  "xmm12", "xmm13", "xmm14", "xmm15");
#elif defined(__aarch64__)
	/* Not inlined, so only the registers that a call must preserve need to be named. */
	__asm__ volatile(
		".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18; mov x\\r, 0; .endr;"
		".irp r,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31;"
		"movi v\\r\\().2d, 0; .endr");
#endif
}
