/* The calls that rename a thread. The writer finds other renamings when the thread ends. */
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>

#include "preload/shim/base/real.h"
#include "preload/shim/base/state.h"
#include "preload/shim/record/notes.h"

static void record_name(uint32_t tid, const char *name)
{
	struct ht_thread_note note = { .tid = tid };
	memcpy(note.name, name, strnlen(name, sizeof(note.name) - 1));
	ht_record_note(HT_NOTE_THREAD_NAME, &note, sizeof(note), NULL);
}

HT_EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
	/* The id of a thread's CPU clock is its tid, inverted and shifted left by three bits. */
	clockid_t clock;
	ht_ensure_initialized();
	bool is_known = pthread_getcpuclockid(thread, &clock) == 0;
	int error = ht_real.pthread_setname_np(thread, name);
	if (!error && is_known)
		record_name(~(uint32_t)clock >> 3, name);
	return error;
}

HT_EXPORT int prctl(int option, ...)
{
	unsigned long arguments[4];
	va_list rest;
	va_start(rest, option);
	for (size_t i = 0; i < HT_COUNT(arguments); i++)
		arguments[i] = va_arg(rest, unsigned long);
	va_end(rest);

	if (!ht_real.prctl)
		ht_ensure_initialized();
	if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP)
		ht_may_be_sandboxed = true;
	int result = ht_real.prctl(option, arguments[0], arguments[1], arguments[2], arguments[3]);
	/*
	 * A sandbox's helper names itself right after a raw clone. That must not start a session.
	 */
	if (result == 0 && option == PR_SET_NAME && ht_process.is_initialized && !ht_self.in_shim)
		record_name((uint32_t)ht_syscall(SYS_gettid), (const char *)arguments[0]);
	return result;
}
