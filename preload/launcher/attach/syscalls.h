/*
 * Classifies the system call that a thread was in when ptrace stopped it. A stop interrupts a
 * blocking call, and although the kernel restarts most calls unnoticed, it does not restart all.
 */
#pragma once

#include <stdbool.h>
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
/* Whether a stop makes it return early with a part of its data transferred. */
bool ht_syscall_may_transfer_part(long number, const unsigned long arguments[static 4]);
