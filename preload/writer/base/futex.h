/* Futex calls on words in the memory that is shared with the program. */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static inline void ht_futex_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

/* timeout_ns is less than a second. */
static inline void ht_futex_wait(_Atomic uint32_t *word, uint32_t expected, long timeout_ns)
{
	struct timespec timeout = { 0, timeout_ns };
	syscall(SYS_futex, word, FUTEX_WAIT, expected, &timeout);
}
