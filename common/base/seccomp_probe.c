#include "common/base/seccomp_probe.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

bool ht_seccomp_allows(bool (*attempt)(void))
{
	if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) <= 0)
		return true;
	/* The exit status would be lost if SIGCHLD is ignored. */
	volatile bool *has_succeeded =
		mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (has_succeeded == MAP_FAILED)
		return false;
	pid_t child = fork();
	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
		*has_succeeded = attempt();
		_exit(0);
	}
	while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
		continue;
	bool result = *has_succeeded;
	munmap((void *)has_succeeded, sizeof(bool));
	return result;
}
