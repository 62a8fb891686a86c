/*
 * The hook for mlockall. The shim's mappings would take most of the usual limit on locked memory,
 * so they are kept unlocked. The kernel refuses MCL_CURRENT if the whole address space exceeds the
 * limit, ours included. In that case the hook locks the program's mappings one by one.
 */
#include "preload/shim/hooks/memory_locks.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "preload/shim/base/maps.h"
#include "preload/shim/base/message.h"
#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/real.h"
#include "preload/shim/base/state.h"

#define SHARED_MEMORY_NAME "/memfd:heaptrace "

struct lock_survey {
	enum {
		MEASURE,
		LOCK_PROGRAM,
		UNLOCK_SHIM
	} action;
	int flags; /* mlockall's. */
	uint64_t program_bytes;
	bool has_locked;
};

static void survey_range(struct lock_survey *survey, uintptr_t start, size_t size, bool is_own)
{
	if (is_own) {
		if (survey->action == UNLOCK_SHIM)
			ht_syscall(SYS_munlock, start, size);
		return;
	}
	survey->program_bytes += size;
	/* Like mlockall, this passes over pages that cannot be made resident, such as guards. */
	if (survey->action == LOCK_PROGRAM)
		survey->has_locked |= (survey->flags & MCL_ONFAULT
					       ? ht_syscall(SYS_mlock2, start, size, MLOCK_ONFAULT)
					       : ht_syscall(SYS_mlock, start, size)) == 0;
}

/* The kernel joins neighbouring mappings, so one line may hold both ours and the program's. */
static void survey_mapping(const struct ht_maps_line *line, void *survey)
{
	if (strcmp(line->name, "[vsyscall]") == 0) /* It is not a part of the address space. */
		return;
	bool is_shared = strncmp(line->name, SHARED_MEMORY_NAME, strlen(SHARED_MEMORY_NAME)) == 0;
	for (uintptr_t start = line->start, end; start < line->end; start = end) {
		end = line->end;
		bool is_own = is_shared || ht_own_memory_holds(start, &end);
		survey_range(survey, start, end - start, is_own);
	}
}

/* For when the kernel has found the address space too large. Returns whether it is now locked. */
static bool lock_only_program(int (*lock_all)(int), int flags, bool was_locking_future)
{
	struct lock_survey survey = { .action = MEASURE, .flags = flags };
	struct rlimit64 limit;
	if (ht_syscall(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit) == 0 &&
	    ht_visit_mappings(survey_mapping, &survey)) {
		if (survey.program_bytes > limit.rlim_cur) /* It would fail untraced too. */
			return false;
		/* The future comes first, to cover what other threads map meanwhile. */
		if (flags & MCL_FUTURE)
			lock_all(flags & ~MCL_CURRENT);
		else if (was_locking_future)
			ht_syscall(SYS_munlockall);
		survey.action = LOCK_PROGRAM;
		ht_visit_mappings(survey_mapping, &survey);
	}
	if (!survey.has_locked)
		ht_say("mlockall has failed, perhaps only because heaptrace's own memory counts "
		       "against the limit; leaving that out needs /proc/self/maps and the system "
		       "call mlock. Raise ulimit -l by 16384, and by 256 for each thread");
	return survey.has_locked;
}

int ht_lock_programs_memory(int (*lock_all)(int flags), int flags)
{
	int saved_errno = errno;
	bool was_locking_future = ht_own_memory_evades_locks;
	if (flags & MCL_FUTURE)
		ht_own_memory_evades_locks = true;
	int result = lock_all(flags);
	if (!(flags & MCL_CURRENT) || (result != 0 && errno != ENOMEM))
		return result;

	struct ht_shim_scope scope = ht_enter_shim();
	if (result == 0)
		ht_visit_mappings(survey_mapping, &(struct lock_survey){ .action = UNLOCK_SHIM });
	else if (lock_only_program(lock_all, flags, was_locking_future))
		result = 0;
	ht_leave_shim(scope);
	if (result == 0)
		errno = saved_errno;
	return result;
}

HT_EXPORT int mlockall(int flags)
{
	ht_ensure_initialized();
	return ht_lock_programs_memory(ht_real.mlockall, flags);
}
