/* What it means for a thread to have been stopped in a system call. */
#pragma once

#include <stdbool.h>
#include <sys/user.h>

/* The kernel's marks for a call that is to be made again. A program never sees them. */
enum {
	HT_ERESTARTSYS = 512,
	HT_ERESTARTNOINTR = 513,
	HT_ERESTARTNOHAND = 514,
	HT_ERESTART_RESTARTBLOCK = 516,
};

/* Whether it is one that programs wait in, and that no allocator makes with a lock held. */
bool ht_syscall_is_waiting(const struct user_regs_struct *registers);
/* Whether a stop makes it fail with EINTR, although it could simply be made again. */
bool ht_syscall_needs_restarting(long number);
/* Whether a stop makes it return early with a part of its data transferred. */
bool ht_syscall_may_fall_short(long number, const unsigned long arguments[static 4]);
