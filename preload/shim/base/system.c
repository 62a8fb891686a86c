#include "preload/shim/base/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/single_threaded.h>
#include <time.h>

#include "preload/shim/base/filters.h"
#include "preload/shim/base/signals.h"
#include "preload/shim/base/state.h"

enum {
	LONGEST_WAIT_FOR_CALLS_MS = 2000
};

/* In a previous mask, this says that the signals could not be blocked. The kernel never sets it. */
#define NOT_BLOCKED ht_signal_bit(SIGKILL)

static long unchecked_syscall(long number, long a, long b, long c, long d, long e, long f)
{
#ifdef HT_HAS_BARE_SYSCALL
	return ht_bare_syscall(number, a, b, c, d, e, f);
#else
	/* The name alone would lead to our own hook. */
	static long (*_Atomic next)(long, ...);
	int saved = errno;
	if (!next && !(next = dlsym(RTLD_NEXT, "syscall")))
		next = dlsym(RTLD_DEFAULT, "syscall");
	long result = next(number, a, b, c, d, e, f);
	if (result == -1)
		result = -errno;
	errno = saved;
	return result;
#endif
}

long ht_unchecked_call(const struct ht_kernel_call *call)
{
	const long *arguments = call->arguments;
	return unchecked_syscall(call->number, arguments[0], arguments[1], arguments[2],
				 arguments[3], arguments[4], arguments[5]);
}

static long call_if_allowed(const struct ht_kernel_call *call, enum ht_filter_state state)
{
	return ht_filters_allow(call, state) ? ht_unchecked_call(call) : -EPERM;
}

/*
 * A thread counts itself and then reads the filters, while an installer announces its filter and
 * then reads the count. So either the thread sees the filter, or the installer waits for it.
 */
long ht_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
	__auto_type count =
		number == SYS_futex ? &ht_process.waits_in_progress : &ht_process.calls_in_progress;
	++*count;
	long result = call_if_allowed(&(struct ht_kernel_call){ number, { a, b, c, d, e, f } },
				      HT_FILTER_ANNOUNCED);
	--*count;
	return result;
}

void ht_wait_for_calls_in_progress(bool includes_waits)
{
	uint32_t never = 0;
	struct timespec millisecond = { 0, 1000000 };
	struct ht_kernel_call nap = { SYS_futex,
				      { (long)&never, FUTEX_WAIT, 0, (long)&millisecond } };
	for (int waited_ms = 0; !__libc_single_threaded &&
				(ht_process.calls_in_progress > 0 ||
				 (includes_waits && ht_process.waits_in_progress > 0)) &&
				waited_ms < LONGEST_WAIT_FOR_CALLS_MS;
	     waited_ms++)
		call_if_allowed(&nap, HT_FILTER_INSTALLED);
}

int32_t ht_own_pid(void)
{
	long pid = ht_syscall(SYS_getpid);
	clockid_t clock;
	if (pid <= 0 && pthread_getcpuclockid(pthread_self(), &clock) == 0)
		return ht_tid_of_clock(clock);
	return (int32_t)pid;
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

/*
 * The kernel keeps the rest of only one interrupted sleep for each thread, and a borrowed thread
 * may need that for its own. If the launcher's death interrupted a timed wait on a futex, that wait
 * would take its place. ppoll does not. Returns false if it cannot be used.
 */
static bool wait_by_polling(_Atomic uint32_t *word, uint32_t expected, unsigned timeout_ms)
{
	for (unsigned waited_ms = 0; waited_ms < timeout_ms && *word == expected; waited_ms++) {
		struct timespec nap = { 0, 1000000 };
		if (ht_syscall(SYS_ppoll, NULL, 0, &nap, NULL, sizeof(ht_signal_mask)) != 0)
			return false;
	}
	return true;
}

void ht_futex_wait(_Atomic uint32_t *word, uint32_t expected, unsigned timeout_ms)
{
	if (ht_self.is_borrowed && timeout_ms && wait_by_polling(word, expected, timeout_ms))
		return;
	struct timespec timeout = { timeout_ms / 1000, (long)(timeout_ms % 1000) * 1000000 };
	ht_syscall(SYS_futex, word, FUTEX_WAIT, expected, timeout_ms ? &timeout : NULL);
}

void ht_futex_wake(_Atomic uint32_t *word)
{
	ht_syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

ht_signal_mask ht_block_signals_except(uint64_t spared)
{
	ht_signal_mask blocked = { ~spared }, previous = { NOT_BLOCKED };
	/* This lasts until the signals are restored, which a new filter must not prevent. */
	ht_process.waits_in_progress++;
	struct ht_kernel_call call = {
		SYS_rt_sigprocmask, { SIG_BLOCK, (long)&blocked, (long)&previous, sizeof(blocked) }
	};
	call_if_allowed(&call, HT_FILTER_ANNOUNCED);
	if (previous.bits & NOT_BLOCKED)
		ht_process.waits_in_progress--;
	else
		ht_self.held_signals |= blocked.bits & ~previous.bits;
	return previous;
}

ht_signal_mask ht_block_signals(void)
{
	return ht_block_signals_except(0);
}

void ht_restore_signals(ht_signal_mask previous)
{
	if (previous.bits & NOT_BLOCKED)
		return;
	ht_self.held_signals &= previous.bits;
	struct ht_kernel_call call = { SYS_rt_sigprocmask,
				       { SIG_SETMASK, (long)&previous, 0, sizeof(previous) } };
	call_if_allowed(&call, HT_FILTER_INSTALLED);
	ht_process.waits_in_progress--;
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

enum {
	LOCK_SLEEP_MS = 50
};

/* The holder may be waiting for the writer, so a long wait must not keep signals away. */
static ht_signal_mask wait_for_lock(struct ht_lock *lock, ht_signal_mask previous)
{
	for (bool is_long = false; atomic_exchange(&lock->word, CONTENDED) != UNLOCKED;
	     is_long = true) {
		if (is_long)
			ht_unblock_harmless_signals();
		ht_futex_wait(&lock->word, CONTENDED, LOCK_SLEEP_MS);
		ht_restore_signals(previous);
		previous = ht_block_signals();
	}
	return previous;
}

void ht_lock(struct ht_lock *lock)
{
	ht_signal_mask previous = ht_block_signals();
	uint32_t expected = UNLOCKED;
	if (!atomic_compare_exchange_strong(&lock->word, &expected, LOCKED))
		previous = wait_for_lock(lock, previous);
	lock->previous = previous;
}

void ht_unlock(struct ht_lock *lock)
{
	ht_signal_mask previous = lock->previous;
	if (atomic_exchange(&lock->word, UNLOCKED) == CONTENDED)
		ht_futex_wake(&lock->word);
	ht_restore_signals(previous);
}
