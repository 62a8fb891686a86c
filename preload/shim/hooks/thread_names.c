#include "preload/shim/hooks/thread_names.h"

#include <string.h>

#include "preload/shim/base/real.h"
#include "preload/shim/base/session.h"
#include "preload/shim/record/notes.h"

static void record_name(uint32_t tid, const char *name)
{
	struct ht_thread_note note = { .tid = tid };
	memcpy(note.name, name, strnlen(name, sizeof(note.name) - 1));
	ht_record_note(HT_NOTE_THREAD_NAME, &note, sizeof(note), NULL);
}

HT_EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
	clockid_t clock;
	ht_ensure_initialized();
	bool is_known = pthread_getcpuclockid(thread, &clock) == 0;
	int error = ht_real.pthread_setname_np(thread, name);
	if (!error && is_known)
		record_name((uint32_t)ht_tid_of_clock(clock), name);
	return error;
}

void ht_on_own_thread_renamed(const char *name)
{
	/* A sandbox's helper names itself right after a raw clone. That must not start a session.
	 */
	if (ht_is_initialized() && ht_session_is_connected() && !ht_self.in_shim)
		record_name((uint32_t)ht_syscall(SYS_gettid), name);
}
