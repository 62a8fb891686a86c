// build: gcc $FLAGS "$SOURCE" -o vfork_spawn
// expect: 300 calls of 106 bytes in marked_site

/*
 * vfork, posix_spawn and system run no atfork handlers. One vfork child fails its exec and calls
 * _exit while it shares the parent's memory, which must not end the parent's trace. The exec'd
 * children allocate elsewhere and must not overwrite the parent's output.
 */
#include <spawn.h>
#include <sys/wait.h>

#define MARKED_SIZE 106
#include "tests/lib/check.h"

static void burst(void)
{
	for (int i = 0; i < 60; i++)
		free(marked_site());
}

static int exit_code(pid_t pid)
{
	int status;
	CHECK(pid > 0 && waitpid(pid, &status, 0) == pid && WIFEXITED(status));
	return WEXITSTATUS(status);
}

__attribute__((noinline)) static pid_t vfork_exec(const char *path, char **args)
{
	pid_t pid = vfork();
	if (pid == 0) {
		execv(path, args);
		_exit(42);
	}
	return pid;
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		void *volatile p = malloc(77);
		free(p);
		return 7;
	}
	char *args[] = { argv[0], "child", NULL };
	pid_t pid;
	burst();
	CHECK(exit_code(vfork_exec("/proc/self/exe", args)) == 7);
	burst();
	CHECK(exit_code(vfork_exec("/dev/null/absent", args)) == 42);
	burst();
	CHECK(posix_spawn(&pid, "/proc/self/exe", NULL, NULL, args, environ) == 0);
	CHECK(exit_code(pid) == 7);
	burst();
	CHECK(system("exit 3") == 3 << 8);
	burst();
	CHECK(calls == 300);
	puts("ok");
	return 0;
}
