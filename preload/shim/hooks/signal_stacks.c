/*
 * A program may leave its only pointer to a signal stack with the kernel. This keeps a copy in
 * thread-local storage, where a scan for leaks finds it.
 */
#include "preload/shim/base/real.h"
#include "preload/shim/base/state.h"

static HT_THREAD_LOCAL void *volatile current __attribute__((used));

HT_EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
	if (!ht_real.sigaltstack)
		ht_ensure_initialized();
	int result = ht_real.sigaltstack(stack, old); /* NOLINT(*.CallAndMessage): set by now. */
	if (result == 0 && stack)
		current = stack->ss_flags & SS_DISABLE ? NULL : stack->ss_sp;
	return result;
}
