/*
 * Classifies the system call that a thread was in when ptrace stopped it. A stop interrupts a
 * blocking call, and although the kernel restarts most calls unnoticed, it does not restart all.
 */
#pragma once

#include <stdbool.h>

/* The kernel's internal error codes for a call to restart. Only a tracer ever sees them. */
enum {
	HT_ERESTARTSYS = 512,
	HT_ERESTARTNOINTR = 513,
	HT_ERESTARTNOHAND = 514,
	HT_ERESTART_RESTARTBLOCK = 516,
};

enum {
	HT_NO_CALL = -1
};

struct ht_thread_call {
	long number; /* Or HT_NO_CALL. */
	unsigned long arguments[4];
};

static inline bool ht_is_restart_code(long result)
{
	return result == -HT_ERESTARTSYS || result == -HT_ERESTARTNOINTR ||
	       result == -HT_ERESTARTNOHAND || result == -HT_ERESTART_RESTARTBLOCK;
}

/* Whether it is a call that programs block in, and that no allocator makes with a lock held. */
bool ht_syscall_is_waiting(const struct ht_thread_call *call);
/* Whether a stop makes it fail with EINTR, although it could simply be made again. */
bool ht_syscall_needs_restarting(long number);
/* The result to give a call that a stop has interrupted, so that the thread notices nothing. */
long ht_result_without_stop(long number, long result);

/* The call that a thread is blocked in, if any. The path is that of its `syscall` file. */
struct ht_thread_call ht_read_blocked_call(int directory, const char *path);
/* Whether a stop would make that call return early, with a part of its data transferred. */
bool ht_thread_is_in_long_transfer(int directory, const char *path);
