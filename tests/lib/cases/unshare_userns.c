// build: gcc $FLAGS "$SOURCE" -o unshare_userns
// expect: 100 calls of 112 bytes in marked_site

/*
 * The kernel refuses a new user namespace to a process with more than one thread (EINVAL), so a
 * tracer's helper thread breaks sandboxing programs. unshare(CLONE_THREAD) makes the same test and
 * needs no privilege, so the case still bites where user namespaces are off.
 */
#include <errno.h>
#include <sched.h>

#define MARKED_SIZE 112
#include "tests/lib/check.h"

int main(void)
{
	for (int i = 0; i < 50; i++)
		free(marked_site());
	int refused_as_threaded = 0;
	if (unshare(CLONE_NEWUSER) != 0)
		refused_as_threaded = unshare(CLONE_THREAD) != 0 && errno == EINVAL;
	CHECK(!refused_as_threaded);
	for (int i = 0; i < 50; i++)
		free(marked_site());
	CHECK(calls == 100);
	puts("ok");
	return 0;
}
