#include "preload/writer/attached.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <sys/stat.h>

#include "common/proc/status.h"
#include "preload/writer/base/failure.h"

static pid_t launcher; /* 0 unless we are attached. */

void ht_attached_init(void)
{
	launcher = getppid();
}

bool ht_attached_is_on(void)
{
	return launcher != 0;
}

void ht_attached_confine_name(struct ht_start *start)
{
	if (!launcher)
		return;
	start->role = HT_ROLE_FIRST;
	for (char *at = start->program; *at; at++)
		if (*at == '/' || (*at == '.' && at == start->program))
			*at = '_';
}

static bool take_groups(int proc_fd)
{
	struct ht_group_ids groups = { 0 };
	bool done = ht_proc_status_groups(proc_fd, "status", &groups) &&
		    setgroups(groups.count, groups.items) == 0;
	free(groups.items);
	return done;
}

void ht_attached_drop_privileges(int proc_fd, int part_fd)
{
	struct stat owner;
	if (!launcher || geteuid() != 0 || (fstat(proc_fd, &owner) == 0 && owner.st_uid == 0))
		return;
	if (fstat(proc_fd, &owner) != 0 ||
	    (part_fd >= 0 && fchown(part_fd, owner.st_uid, owner.st_gid) != 0) ||
	    !take_groups(proc_fd) || setgid(owner.st_gid) != 0 || setuid(owner.st_uid) != 0)
		ht_fail(ht_error_from_errno(errno, "the writer cannot become the program's user"));
}

bool ht_attached_should_stop(struct ht_control *control)
{
	sigset_t pending;
	if (!launcher || (getppid() == launcher &&
			  (sigpending(&pending) != 0 || !sigismember(&pending, SIGTERM))))
		return false;
	uint32_t expected = HT_ENDING_KILLED;
	atomic_compare_exchange_strong(&control->ending, &expected, HT_ENDING_DETACH);
	return true;
}
