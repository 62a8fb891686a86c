// build: gcc $FLAGS "$SOURCE" -o reap_children
// expect: 100 calls of 113 bytes in marked_site

/*
 * Reaps until ECHILD, as shells and supervisors do. A compressor or symbolizer that the tracer
 * started as a child of this process shows up as a child that never ends.
 */
#include <errno.h>
#include <sys/wait.h>

#define MARKED_SIZE 113
#include "tests/lib/check.h"

int main(void)
{
	for (int i = 0; i < 100; i++)
		free(marked_site());
	pid_t pid = fork();
	CHECK(pid >= 0);
	if (pid == 0)
		_exit(0);
	CHECK(waitpid(-1, NULL, 0) == pid);
	CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
	CHECK(calls == 100);
	puts("ok");
	return 0;
}
