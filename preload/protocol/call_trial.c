#include "preload/protocol/call_trial.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define MAKE(number, ...) make(&(struct ht_kernel_call){ number, { __VA_ARGS__ } })

bool ht_has_seccomp_filter(ht_call_maker *make)
{
	long fd = MAKE(SYS_openat, AT_FDCWD, (long)"/proc/self/status", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return MAKE(SYS_prctl, PR_GET_SECCOMP) != 0;
	/* The list of groups comes first, and can be very long. */
	static const char field[] = "\nSeccomp:\t";
	char text[2048], mode = 0;
	size_t matched = 0;
	for (long size; !mode && (size = MAKE(SYS_read, fd, (long)text, sizeof(text))) > 0;) {
		for (const char *at = text; !mode && at < text + size; at++) {
			if (!field[matched])
				mode = *at;
			else
				matched = *at == field[matched] ? matched + 1 : *at == *field;
		}
	}
	MAKE(SYS_close, fd);
	return mode > '0';
}

/* It is in memory that the child shares. */
struct call_trial {
	struct ht_call_set forbidden;
	volatile size_t row; /* The one being tried. */
};

static bool is_refusal(long result)
{
	return result == -EPERM || result == -ENOSYS || result == -EACCES;
}

static bool is_vital(const struct call_trial *trial, unsigned vital)
{
	return trial->row < ht_system_call_count && (ht_system_calls[trial->row].needs & vital);
}

/* Ends at the first row that is forbidden. Each child begins again, to repeat the first row. */
static void try_rows(struct call_trial *trial, long pid, ht_call_maker *make)
{
	/* A limit of 1 also stops a core dump that would go to a program. */
	const uint64_t no_core[] = { 1, 1 };
	MAKE(SYS_prlimit64, 0, RLIMIT_CORE, (long)no_core);
	for (trial->row = 0; trial->row < ht_system_call_count; trial->row++) {
		const struct ht_system_call *row = &ht_system_calls[trial->row];
		if (trial->forbidden.has[trial->row] || (row->needs & HT_CALL_OF_LOADER))
			continue;
		struct ht_kernel_call call = ht_sample_call(row, pid);
		if (is_refusal(make(&call)) && row->needs && !(row->needs & HT_CALL_MAY_FAIL))
			break;
	}
	MAKE(SYS_exit_group, 0);
}

/*
 * Like fork, but the parent sleeps until the child has ended, and gets no signal. A filter that
 * kills the process for this very call cannot be survived. That is least likely for clone3: filters
 * cannot see its flags, so those that restrict new processes answer it with ENOSYS.
 */
static long start_child(const struct call_trial *trial, ht_call_maker *make)
{
	const uint64_t arguments[8] = { CLONE_VFORK };
	long child = MAKE(SYS_clone3, (long)arguments, sizeof(arguments));
	if (child < 0 && !ht_has_named_call(&trial->forbidden, "clone"))
		child = MAKE(SYS_clone, CLONE_VFORK);
	if (child == -EINVAL) /* Emulators know no other exit signal, and do not wait. */
		child = MAKE(SYS_clone, SIGCHLD);
	return child;
}

/* Returns false if no child can be made. */
static bool run_trial(struct call_trial *trial, unsigned vital, long pid, ht_call_maker *make)
{
	long children[HT_MAX_SYSTEM_CALLS + 1];
	size_t started = 0, reaped = 0;
	bool may_wait = false;
	do {
		long child = start_child(trial, make);
		if (child < 0)
			return false;
		if (child == 0)
			try_rows(trial, pid, make);
		children[started++] = child;
		for (size_t i = 0; i < trial->row; i++)
			may_wait |= ht_system_calls[i].sample.number == SYS_wait4 &&
				    !trial->forbidden.has[i];
		while (may_wait && reaped < started)
			reaped += MAKE(SYS_wait4, children[reaped], 0, __WALL) != -EINTR;
		if (trial->row < ht_system_call_count)
			trial->forbidden.has[trial->row] = true;
	} while (trial->row < ht_system_call_count && !is_vital(trial, vital) &&
		 started <= HT_MAX_SYSTEM_CALLS);
	return true;
}

const struct ht_system_call *ht_try_calls(struct ht_call_set *forbidden, unsigned vital, long pid,
					  ht_call_maker *make)
{
	const struct ht_system_call *found = ht_first_needed(forbidden, vital);
	size_t tried = 0;
	long mapped = found ? -1
			    : MAKE(SYS_MAP, 0, sizeof(struct call_trial), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1);
	if ((unsigned long)mapped <= -4096ul) {
		struct call_trial *trial = (struct call_trial *)mapped;
		trial->forbidden = *forbidden;
		if (run_trial(trial, vital, pid, make))
			tried = trial->row;
		else
			ht_add_named_calls(&trial->forbidden, "clone");
		*forbidden = trial->forbidden;
		MAKE(SYS_munmap, mapped, sizeof(*trial));
	} else if (!found) {
		ht_add_named_calls(forbidden, "mmap");
	}
	found = ht_first_needed(forbidden, vital);
	ht_add_untried_calls(forbidden, tried);
	return found;
}

void ht_add_untried_calls(struct ht_call_set *forbidden, size_t first)
{
	for (size_t i = first; i < ht_system_call_count; i++)
		forbidden->has[i] |= !(ht_system_calls[i].needs & HT_CALL_OF_LOADER) &&
				     ht_system_calls[i].sample.number != SYS_write;
}
