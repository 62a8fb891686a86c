/*
 * What injected calls and safe points need to know about the processor. Each has its own
 * processor_NAME.c and trampolines_NAME.S.
 */
#pragma once

#include "common/proc/thread_stop.h"

enum {
	HT_MAX_VECTOR_STATE = 16 << 10,
	HT_MAX_DWARF_REGISTERS = 32,
#ifdef __x86_64__
	HT_LEAF_STACK_WORDS = 1, /* How many an unwinder reads to get out of a leaf function. */
	HT_TRAMPOLINE_FIRST_CALL_END = 10,
	/* Whether the kernel has settled how to restart a call when it stops for an interrupt. */
	HT_RESTART_PRECEDES_STOP = false,
#else
	HT_LEAF_STACK_WORDS = 0,
	HT_TRAMPOLINE_FIRST_CALL_END = 8,
	HT_RESTART_PRECEDES_STOP = true,
#endif
};

/*
 * rt_sigreturn also sets the alternate signal stack, which we do not know. It silently skips that
 * step for this invalid pair of flags.
 */
#define HT_KEEP_SIGNAL_STACK (SS_ONSTACK | SS_DISABLE)

/*
 * The code that injected calls return to, with the stack pointer at a signal frame. Each trampoline
 * begins with a system call whose first argument is the function's result.
 *
 * The plain one is only rt_sigreturn. That makes the kernel forget the rest of an interrupted
 * sleep, so the other loads the frame by itself, and the thread goes on with restart_syscall.
 */
extern const uint8_t ht_trampolines[], ht_sleep_trampoline[], ht_plain_trampoline[],
	ht_trampolines_end[];

struct ht_vector_state {
	size_t size;
	uint8_t bytes[HT_MAX_VECTOR_STATE];
};

/* False if the thread is in a mode in which it cannot make a call, or return from it. */
bool ht_processor_allows_calls(pid_t tid);
bool ht_save_vector_state(pid_t tid, struct ht_vector_state *state);
void ht_restore_vector_state(pid_t tid, const struct ht_vector_state *state);

struct ht_frame_contents {
	const struct ht_thread_stop *stop;
	const struct ht_vector_state *vectors;
	uint64_t signal_mask;
	uintptr_t trampoline;
};

/*
 * Writes a signal frame below `top`, in which an interrupted system call is about to be made again.
 * Returns the stack pointer for a function that returns to the trampoline, or 0.
 */
uintptr_t ht_write_signal_frame(int memory, uintptr_t top, struct ht_frame_contents contents);

struct ht_function_call {
	uintptr_t function;
	const uintptr_t *arguments; /* Six. A seventh is 0. */
	uintptr_t frame;
	uintptr_t trampoline;
};

struct user_regs_struct ht_registers_for_call(const struct ht_thread_stop *stop,
					      struct ht_function_call call);
/* As at the end of its system call, before the kernel has prepared a restart. */
struct user_regs_struct ht_registers_after_system_call(const struct ht_thread_stop *stop);
/* Makes a thread that is entering a system call make getpid instead, and go on at `next`. */
void ht_replace_system_call(pid_t tid, struct user_regs_struct registers, uintptr_t next);

/* The bits of a saved return address that hold its signature. */
uintptr_t ht_signature_bits(pid_t tid);
/* Stores the registers in DWARF's order, and returns how many. */
unsigned ht_dwarf_registers(const struct user_regs_struct *registers,
			    uint64_t values[static HT_MAX_DWARF_REGISTERS]);
/* The return address, if the thread is in a function that has saved no registers. */
uintptr_t ht_leaf_return_address(int memory, const struct user_regs_struct *registers);
/* Whether signal handlers return to this code, in so far as its unwind tables do not say so. */
bool ht_is_unmarked_signal_return(int memory, uintptr_t address);
