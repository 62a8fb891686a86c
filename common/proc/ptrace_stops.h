/*
 * Classifies the system call that a thread was in when ptrace stopped it. A stop interrupts a
 * blocking call, and although the kernel restarts most calls unnoticed, it does not restart all.
 */
#pragma once

#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/user.h>

/* The kernel's internal error codes for a call to restart. Only a tracer ever sees them. */
enum {
	HT_ERESTARTSYS = 512,
	HT_ERESTARTNOINTR = 513,
	HT_ERESTARTNOHAND = 514,
	HT_ERESTART_RESTARTBLOCK = 516,
};

/* Whether it is a call that programs block in, and that no allocator makes with a lock held. */
bool ht_syscall_is_waiting(const struct user_regs_struct *registers);
/* Whether a stop makes it fail with EINTR, although it could simply be made again. */
bool ht_syscall_needs_restarting(long number);

/*
 * Whether a thread is blocked in a call that a stop would make return early, with a part of its
 * data transferred. The path is that of its `syscall` file.
 */
bool ht_thread_is_in_long_transfer(int directory, const char *path);

/*
 * Call for a thread that has just stopped, with its registers. If the stop has made its call fail,
 * this changes them so that the call is restarted.
 */
void ht_tracee_keep_call(pid_t tid, struct user_regs_struct *registers);

/* Whether PTRACE_INTERRUPT or job control caused the stop, and not a signal or a system call. */
static inline bool ht_is_event_stop(int wait_status)
{
	return wait_status >> 16 == PTRACE_EVENT_STOP;
}
