/* Runs the script in argv[1] through each version of posix_spawn, and prints the results. */
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

__typeof__(posix_spawn) old_spawn, old_spawnp;
#ifdef __x86_64__
__asm__(".symver old_spawn, posix_spawn@GLIBC_2.2.5\n.symver old_spawnp, posix_spawnp@GLIBC_2.2.5");
#else
#define old_spawn posix_spawn
#define old_spawnp posix_spawnp
#endif

int main(int argc, char **argv)
{
	if (argc > 2) { /* Waits for an attach. */
		puts("ready");
		fflush(stdout);
		getchar();
	}
	__typeof__(posix_spawn) *versions[] = { old_spawn, old_spawnp, posix_spawn, posix_spawnp };
	for (int i = 0; i < 4; i++) {
		pid_t pid;
		int error = versions[i](&pid, argv[1], NULL, NULL, argv + 1, environ);
		if (!error)
			wait(NULL);
		puts(error ? strerrorname_np(error) : "ran");
	}
}
