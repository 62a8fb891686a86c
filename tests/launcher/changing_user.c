/* Allocates 50 MB. With an argument, it does so in a child, after it has become another user. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile block;

int main(int argc, char **argv)
{
	if (argc > 1) {
		if (setuid((uid_t)strtol(argv[1], NULL, 10)) != 0)
			return 2;
		if (fork())
			return wait(NULL) < 0;
	}
	block = malloc(50000000);
	free(block);
}
