/*
 * Forks one child after another, as a server does for its connections. Each makes a few calls.
 * usage: forks COUNT
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	CALLS = 100
};

int main(int argc, char **argv)
{
	if (argc < 2) {
		fputs("usage: forks COUNT\n", stderr);
		return 2;
	}
	for (int left = atoi(argv[1]); left > 0; left--) {
		pid_t child = fork();
		for (int i = 0; child == 0 && i < CALLS; i++) {
			void *volatile request = strdup(argv[0]);
			free(request);
		}
		if (child == 0)
			return 0;
		int status;
		if (child < 0 || waitpid(child, &status, 0) != child || status)
			abort();
	}
	return 0;
}
