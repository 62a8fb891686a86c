/*
 * Injected calls: running a function on a thread of the target that ptrace has stopped, the tracee.
 * The order is ht_tracee_stop(), ht_tracee_prepare(), any number of ht_tracee_call(), and always
 * ht_tracee_release(). The target's other threads keep running.
 *
 * The tracee must survive the launcher's death at any moment, so a call does not return to a
 * breakpoint. We save the thread's state on its stack in the form of a signal frame, and point the
 * return address at a trampoline that restores the thread from it, usually by rt_sigreturn:
 *
 *     the thread's own frames           higher addresses
 *     red zone, on x86-64
 *     signal frame                      registers and signal mask
 *     the function's frames             lower addresses
 *
 * We run the call with PTRACE_SYSCALL, which stops the thread at each system call, so we normally
 * catch it at the trampoline's first. We take the result there, and later restore the state
 * ourselves. If we have died, nothing stops the thread, and it runs on through the trampoline.
 *
 * Only small calls run on the thread's own stack. One of them maps a scratch area, which holds
 * `data` and below that a second copy of the frame, as the stack for the caller's calls.
 */
#pragma once

#include "preload/launcher/attach/address_space.h"
#include "preload/launcher/attach/processor.h"

enum {
	/* How much of the thread's own stack the frame and the small calls can take. */
	HT_TRACEE_STACK_NEEDED = HT_MAX_VECTOR_STATE + (2 << 10),
	HT_TRACEE_DATA_BYTES = 128 << 10,
};

/* Called at the entry to each system call within an injected call. The tracee waits meanwhile. */
struct ht_syscall_watcher {
	void (*on_entry)(void *context, const struct ht_thread_call *call);
	void *context;
};

struct ht_tracee {
	const struct ht_address_space *space;
	struct ht_thread_stop stop; /* The state that it will resume in. */
	uintptr_t data; /* HT_TRACEE_DATA_BYTES in the target for arguments, once prepared. */
	struct ht_syscall_watcher watcher; /* Optional. */

	/* The rest is private. All addresses are in the target. */
	bool has_called;
	bool is_lost; /* It has ended, or is not stopped where we can restore it. */
	uint64_t signal_mask;
	uintptr_t trampoline;
	uintptr_t own_frame; /* The signal frame on the thread's own stack. */
	uintptr_t frame;     /* The signal frame that the next call returns to. */
	uintptr_t scratch;
	uintptr_t errno_address;
	int saved_errno;
	uintptr_t dlerror_address; /* Of the thread's pointer to its last loader error, or 0. */
	uintptr_t saved_dlerror;
	struct ht_vector_state vectors;
};

/*
 * Stops the thread and reads its registers; space must outlive the tracee. Returns 0, EAGAIN if
 * the thread is ending or busy with a signal, or the errno value with which ptrace refused.
 */
int ht_tracee_stop(struct ht_tracee *tracee, const struct ht_address_space *space, pid_t tid);
/* Saves the state of a thread that is at a safe point, and maps the scratch area. */
struct ht_error *ht_tracee_prepare(struct ht_tracee *tracee);
/* Makes one injected call, with signals blocked. Returns false if the thread was lost. */
bool ht_tracee_call(struct ht_tracee *tracee, uintptr_t function,
		    const uintptr_t arguments[static 6], uintptr_t *result);
/* Restores whatever the calls have changed in the thread, and detaches from it. */
void ht_tracee_release(struct ht_tracee *tracee);
