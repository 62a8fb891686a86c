#include "preload/shim/base/system.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <time.h>

#include "preload/shim/base/arch.h"

long ht_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
#ifdef HT_HAS_BARE_SYSCALL
	return ht_bare_syscall(number, a, b, c, d, e, f);
#else
	int saved = errno;
	long result = syscall(number, a, b, c, d, e, f);
	if (result == -1)
		result = -errno;
	errno = saved;
	return result;
#endif
}

bool ht_is_readable(uintptr_t address)
{
	/*
	 * The kernel reads the signal set before it checks the operation, so the invalid operation
	 * -1 gives EFAULT for a bad address and EINVAL for a good one. Sandboxes allow this call.
	 */
	return address &&
	       ht_syscall(SYS_rt_sigprocmask, -1, address, 0, sizeof(ht_signal_mask)) == -EINVAL;
}

void ht_futex_wait(_Atomic uint32_t *word, uint32_t expected, unsigned timeout_ms)
{
	struct timespec timeout = { timeout_ms / 1000, (long)(timeout_ms % 1000) * 1000000 };
	ht_syscall(SYS_futex, word, FUTEX_WAIT, expected, timeout_ms ? &timeout : NULL);
}

void ht_futex_wake(_Atomic uint32_t *word)
{
	ht_syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

ht_signal_mask ht_block_signals_except(uint64_t spared)
{
	ht_signal_mask blocked = { ~spared }, previous = { 0 };
	ht_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &previous, sizeof(blocked));
	return previous;
}

ht_signal_mask ht_block_signals(void)
{
	return ht_block_signals_except(0);
}

void ht_restore_signals(ht_signal_mask previous)
{
	ht_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &previous, 0, sizeof(previous));
}

ht_signal_mask ht_pending_signals(void)
{
	ht_signal_mask pending = { 0 };
	ht_syscall(SYS_rt_sigpending, &pending, sizeof(pending));
	return pending;
}

enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

void ht_lock(struct ht_lock *lock)
{
	ht_signal_mask previous = ht_block_signals();
	uint32_t expected = UNLOCKED;
	if (!atomic_compare_exchange_strong(&lock->word, &expected, LOCKED))
		while (atomic_exchange(&lock->word, CONTENDED) != UNLOCKED)
			ht_futex_wait(&lock->word, CONTENDED, 0);
	lock->previous = previous;
}

void ht_unlock(struct ht_lock *lock)
{
	ht_signal_mask previous = lock->previous;
	if (atomic_exchange(&lock->word, UNLOCKED) == CONTENDED)
		ht_futex_wake(&lock->word);
	ht_restore_signals(previous);
}
