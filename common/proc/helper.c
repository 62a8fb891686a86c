#include "common/proc/helper.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "common/base/compiler.h"

static void keep_only(int fd)
{
	dup2(fd, HT_HELPER_FD);
	if (close_range(HT_HELPER_FD + 1, ~0u, 0) != 0)
		for (long other = HT_HELPER_FD + 1, end = sysconf(_SC_OPEN_MAX); other < end;
		     other++)
			close((int)other);
}

/* If the machine or the cgroup runs out of memory, the kernel is to kill us and not the program. */
static void volunteer_for_oom_killer(void)
{
	HT_AUTO_CLOSE int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	ssize_t written __attribute__((unused)) = write(fd, "1000", strlen("1000"));
}

void ht_helper_prepare(const char *name, int fd)
{
	keep_only(fd);
	volunteer_for_oom_killer();
	prctl(PR_SET_NAME, name, 0, 0, 0);
}

void ht_helper_tie_to_parent(pid_t parent)
{
	/* The first spares a core dump, and hides our memory. */
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
}
