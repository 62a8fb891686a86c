#include "preload/writer/attached.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/array.h"
#include "preload/writer/failure.h"

static pid_t launcher;

void ht_attached_init(void)
{
	launcher = getppid();
}

struct ht_control *ht_attached_naming(struct ht_control *control)
{
	static struct ht_control copy;
	if (!launcher)
		return control;
	struct ht_start *start = &copy.start;
	*start = control->start;
	start->role = HT_ROLE_FIRST;
	start->program[sizeof(start->program) - 1] = '\0';
	start->command[sizeof(start->command) - 1] = '\0';
	start->suppressions[sizeof(start->suppressions) - 1] = '\0';
	if (start->command_size > sizeof(start->command))
		start->command_size = sizeof(start->command);
	for (char *at = start->program; *at; at++)
		if (*at == '/' || (*at == '.' && at == start->program))
			*at = '_';
	return &copy;
}

static bool take_groups(int proc_fd)
{
	static const char key[] = "\nGroups:";
	char status[16 << 10];
	HT_AUTO_CLOSE int fd = openat(proc_fd, "status", O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, status, sizeof(status) - 1);
	status[size > 0 ? size : 0] = '\0';

	HT_ARRAY(gid_t) groups = { 0 };
	char *at = strstr(status, key);
	for (at = at ? at + strlen(key) : NULL; at;) {
		char *end;
		gid_t group = (gid_t)strtoul(at, &end, 10);
		at = end != at && *end && ht_array_push(&groups, group) ? end : NULL;
	}
	bool done = setgroups(groups.count, groups.items) == 0;
	free(groups.items);
	return done;
}

void ht_attached_drop_privileges(int proc_fd)
{
	struct stat owner;
	if (!launcher || geteuid() != 0 || (fstat(proc_fd, &owner) == 0 && owner.st_uid == 0))
		return;
	if (fstat(proc_fd, &owner) != 0 || !take_groups(proc_fd) || setgid(owner.st_gid) != 0 ||
	    setuid(owner.st_uid) != 0)
		ht_fail(ht_error_from_errno(errno, "the writer cannot become the program's user"));
}

bool ht_attached_is_dismissed(struct ht_control *control)
{
	sigset_t pending;
	if (!launcher || (getppid() == launcher &&
			  (sigpending(&pending) != 0 || !sigismember(&pending, SIGTERM))))
		return false;
	uint32_t expected = HT_ENDING_KILLED;
	atomic_compare_exchange_strong(&control->ending, &expected, HT_ENDING_DETACH);
	return true;
}
