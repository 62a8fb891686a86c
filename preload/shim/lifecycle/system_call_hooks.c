#include "preload/shim/lifecycle/system_call_hooks.h"

#include <errno.h>
#include <stdarg.h>

#include "preload/shim/base/real.h"
#include "preload/shim/base/state.h"
#include "preload/shim/hooks/memory_locks.h"
#include "preload/shim/hooks/thread_names.h"
#include "preload/shim/lifecycle/exec.h"
#include "preload/shim/lifecycle/seccomp.h"

static long call_prctl(const struct ht_kernel_call *call)
{
	const long *arguments = call->arguments;
	return ht_real.prctl((int)arguments[0], arguments[1], arguments[2], arguments[3],
			     arguments[4]);
}

HT_EXPORT int prctl(int option, ...)
{
	struct ht_kernel_call call = { SYS_prctl, { option } };
	va_list rest;
	va_start(rest, option);
	for (size_t i = 1; i < HT_CALL_ARGUMENTS - 1; i++)
		call.arguments[i] = va_arg(rest, long);
	va_end(rest);

	if (!ht_real.prctl)
		ht_ensure_initialized();
	int result = (int)ht_seccomp_forward(&call, call_prctl);
	if (result == 0 && option == PR_SET_NAME)
		ht_on_own_thread_renamed((const char *)call.arguments[1]);
	return result;
}

static long call_syscall(const struct ht_kernel_call *call)
{
	const long *arguments = call->arguments;
	if (ht_real.syscall)
		return ht_real.syscall(call->number, arguments[0], arguments[1], arguments[2],
				       arguments[3], arguments[4], arguments[5]);
	/* An allocator or a sanitizer that starts before us is in no state for us to start in it.
	 */
	long result = ht_unchecked_call(call);
	if (!ht_failed(result))
		return result;
	errno = (int)-result;
	return -1;
}

static int call_mlockall(int flags)
{
	return (int)ht_real.syscall(SYS_mlockall, flags);
}

__attribute__((noinline)) long ht_on_syscall(long number, long a, long b, long c, long d, long e,
					     long f)
{
	struct ht_kernel_call call = { number, { a, b, c, d, e, f } };
	if (number == SYS_seccomp || number == SYS_prctl)
		return ht_seccomp_forward(&call, call_syscall);
	if (ht_real.syscall && (number == SYS_execve || number == SYS_execveat))
		return ht_exec_by_system_call(&call);
	if (ht_real.syscall && number == SYS_mlockall)
		return ht_lock_programs_memory(call_mlockall, (int)a);
	return call_syscall(&call);
}

#ifndef __x86_64__
/* It is not variadic, so that it can jump to the real function, as the assembly does. */
long syscall_hook(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");

HT_EXPORT long syscall_hook(long number, long a, long b, long c, long d, long e, long f)
{
	if (number == SYS_seccomp || number == SYS_prctl || number == SYS_execve ||
	    number == SYS_execveat || number == SYS_mlockall || !ht_real.syscall)
		return ht_on_syscall(number, a, b, c, d, e, f);
	return ht_real.syscall(number, a, b, c, d, e, f);
}
#endif
