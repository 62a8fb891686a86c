/*
 * A thread of the target, stopped by ptrace so that it can make calls for us.
 *
 * Each call returns into rt_sigreturn, over a signal frame that holds the thread's former state.
 * We normally catch it there; if we die first, it goes through and the thread restores itself.
 */
#pragma once

#include <sys/user.h>

#include "preload/launcher/attach/space.h"

enum {
	HT_MAX_VECTOR_STATE = 16 << 10,
	HT_LOAN_STACK_NEEDED = HT_MAX_VECTOR_STATE + (2 << 10), /* Of the thread's own. */
	HT_LOAN_DATA_BYTES = 128 << 10,
};

/* Is shown each system call that the thread is about to make for us. */
struct ht_loan_watcher {
	void (*see)(void *context, const struct user_regs_struct *registers);
	void *context;
};

struct ht_loan {
	const struct ht_space *space;
	pid_t tid;
	struct user_regs_struct registers;
	uintptr_t data; /* HT_LOAN_DATA_BYTES of the target's memory, once the loan has begun. */
	struct ht_loan_watcher watcher;

	bool has_called;
	bool is_lost; /* It has ended, or is not stopped where we can restore it. */
	uint64_t signal_mask;
	uintptr_t trampoline;
	uintptr_t own_frame;
	uintptr_t frame;
	uintptr_t stack;
	uintptr_t errno_address;
	int saved_errno;
	uintptr_t dlerror_address; /* Of the thread's pointer to its last loader error, or 0. */
	uintptr_t saved_dlerror;
	size_t vector_size;
	uint8_t vector_state[HT_MAX_VECTOR_STATE];
};

/* Returns 0, EAGAIN if the thread is ending or busy with a signal, or the kernel's refusal. */
int ht_loan_stop(struct ht_loan *loan, const struct ht_space *space, pid_t tid);
/* Prepares a thread that is at a safe point for calls. */
struct ht_error *ht_loan_begin(struct ht_loan *loan);
/* Returns false if the thread was lost. */
bool ht_loan_call(struct ht_loan *loan, uintptr_t function, const uintptr_t arguments[static 6],
		  uintptr_t *result);
/* Lets a thread that ht_loan_stop() stopped go on as if nothing had happened. */
void ht_loan_end(struct ht_loan *loan);
