#include "preload/launcher/base/sandbox.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "preload/launcher/base/say.h"
#include "preload/protocol/call_trial.h"

static long make_call(const struct ht_kernel_call *call)
{
	const long *arguments = call->arguments;
	long result = syscall(call->number, arguments[0], arguments[1], arguments[2], arguments[3],
			      arguments[4], arguments[5]);
	return result == -1 ? -errno : result;
}

enum ht_sandbox_scope ht_examine_sandbox(const char *command)
{
	if (!ht_has_seccomp_filter(make_call))
		return HT_SANDBOX_ALLOWS_ALL;
	/* Even getpid may be forbidden. */
	clockid_t clock = 0;
	pthread_getcpuclockid(pthread_self(), &clock);
	struct ht_call_set forbidden = { 0 };
	ht_add_named_calls(&forbidden, getenv(HT_FORBIDDEN_CALLS_NAME));
	const struct ht_system_call *obstacle = ht_try_calls(&forbidden, HT_NEEDS_OF_NEW_SESSION,
							     ht_tid_of_clock(clock), make_call);
	if (obstacle) {
		if (!ht_has_named_call(&forbidden, "write"))
			ht_say("%s runs untraced: its seccomp filter forbids %s" HT_SANDBOX_REMEDY,
			       command, obstacle->name);
		return HT_SANDBOX_FORBIDS_TRACING;
	}
	obstacle = ht_first_needed(&forbidden, HT_NEED_LAUNCHER);
	if (!obstacle)
		return HT_SANDBOX_ALLOWS_ALL;
	ht_say("no summary will follow the run, since the seccomp filter forbids %s; "
	       "heaptrace-analyze reads the recording",
	       obstacle->name);
	return HT_SANDBOX_ALLOWS_TRACING;
}
