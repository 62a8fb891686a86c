/* The frames that the unwinder recognises by their machine code, since no table describes them. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/ucontext.h>

typedef bool ht_address_test(uintptr_t address);

/* HT_SIGNAL_IP_OFFSET is where a signal's frame keeps the interrupted ip, counted from its sp. */
#ifdef __x86_64__
#define HT_SIGNAL_IP_OFFSET offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP])

/* Here the C library has an unwind table for it. */
static inline bool ht_is_signal_trampoline(uintptr_t address, ht_address_test *is_readable)
{
	(void)address, (void)is_readable;
	return false;
}

/*
 * Generated code without a frame pointer, such as Python's trampolines for perf maps, may return
 * straight after its call, by `add $SIZE, %rsp; ret`. Returns its frame's size then, or else 0.
 */
static inline size_t ht_frame_size_from_epilogue(uintptr_t address, ht_address_test *is_readable)
{
	const uint8_t *code = (const uint8_t *)address;
	if (!is_readable(address) || !is_readable(address + 4) ||
	    memcmp(code, "\x48\x83\xc4", 3) != 0 || code[3] % 8 || code[3] > INT8_MAX ||
	    code[4] != 0xc3)
		return 0;
	return code[3] + sizeof(address);
}
#else
/* The other registers come before it, in the order of their DWARF numbers. */
#define HT_SIGNAL_IP_OFFSET (sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.pc))

/* A handler returns to `mov x8, #SYS_rt_sigreturn; svc 0`. */
static inline bool ht_is_signal_trampoline(uintptr_t address, ht_address_test *is_readable)
{
	static const uint32_t trampoline[] = { 0xd2801168, 0xd4000001 };
	address -= address % sizeof(*trampoline); /* 1 is added where another signal arrived. */
	return is_readable(address) &&
	       memcmp((const void *)address, trampoline, sizeof(trampoline)) == 0;
}

/* Here generated code has frame records. */
static inline size_t ht_frame_size_from_epilogue(uintptr_t address, ht_address_test *is_readable)
{
	(void)address, (void)is_readable;
	return 0;
}
#endif
