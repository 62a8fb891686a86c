/*
 * The kernel, as the shim may use it. No call here changes errno, is a cancellation point or goes
 * through one of our own hooks, so each may be made from inside malloc or a signal handler.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "common/base/compiler.h"
#include "preload/protocol/system_calls.h"

#define HT_EXPORT __attribute__((visibility("default")))
/* For the declaration of a variable, so that it is reached directly and not through the GOT. */
#define HT_HIDDEN __attribute__((visibility("hidden")))
/* Initial-exec, because the dynamic TLS models may call malloc on first use. */
#define HT_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define HT_INLINE inline __attribute__((always_inline))
#define HT_COLD __attribute__((cold, noinline))

/*
 * Returns the result, or minus the error number. A call that a seccomp filter forbids is not made,
 * and gives -EPERM (see filters.h). Each call needs a row in protocol/system_calls.c.
 */
#define ht_syscall(...) ht_syscall_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define ht_syscall_padded(number, a, b, c, d, e, f, ...) \
	ht_syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
long ht_syscall6(long number, long a, long b, long c, long d, long e, long f);
/* For a call that is made on the program's behalf, and must meet its filter as it would untraced.
 */
#define ht_program_syscall(...) ht_program_syscall_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define ht_program_syscall_padded(number, a, b, c, d, e, f, ...) \
	ht_unchecked_call(&(struct ht_kernel_call){              \
		number, { (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f) } })
long ht_unchecked_call(const struct ht_kernel_call *call);
/*
 * Waits, for two seconds at most, until no other thread is about to make a call that it checked
 * before the latest filter was announced, or has signals to restore. Some thread of a busy program
 * is always asleep or has signals blocked, so include those only if the filter forbids such calls.
 */
void ht_wait_for_calls_in_progress(bool includes_waits);

/* If getpid is forbidden, this gives the calling thread's id, which is the same for the first. */
int32_t ht_own_pid(void);

static inline bool ht_failed(long result)
{
	return (unsigned long)result > -4096ul;
}

/* Asks the kernel whether the word at address can be read, so that a bad one does not fault. */
bool ht_is_readable(uintptr_t address);

/* A timeout_ms of 0 waits without limit. Both work across processes. */
void ht_futex_wait(_Atomic uint32_t *word, uint32_t expected, unsigned timeout_ms);
void ht_futex_wake(_Atomic uint32_t *word);

typedef struct {
	uint64_t bits;
} ht_signal_mask;

/* Both return the previous mask, for ht_restore_signals(). */
ht_signal_mask ht_block_signals(void);
ht_signal_mask ht_block_signals_except(uint64_t spared);
void ht_restore_signals(ht_signal_mask previous);
ht_signal_mask ht_pending_signals(void);

static inline uint64_t ht_signal_bit(int number)
{
	return (uint64_t)1 << (number - 1);
}

/*
 * A mutex that is unlocked when zeroed. Its holder's signals are blocked, so a handler that
 * allocates can never wait for a lock that its own thread holds.
 */
struct ht_lock {
	_Atomic uint32_t word;
	ht_signal_mask previous;
};

void ht_lock(struct ht_lock *lock);
void ht_unlock(struct ht_lock *lock);
