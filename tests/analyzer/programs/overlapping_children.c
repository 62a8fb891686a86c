/* Two children hold 50 MB each at the same time, and a third does after they have ended. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile escaped;

/* The child reports once it has its block, and ends when `release` is closed. */
static void start_child(const int ready[2], const int release[2])
{
	char byte = 0;
	if (fork() == 0) {
		close(release[1]);
		escaped = malloc(50000000);
		exit(write(ready[1], &byte, 1) != 1 || read(release[0], &byte, 1) != 0);
	}
	if (read(ready[0], &byte, 1) != 1)
		exit(1);
}

static void run_together(int count)
{
	int ready[2], release[2];
	if (pipe(ready) != 0 || pipe(release) != 0)
		exit(1);
	for (int i = 0; i < count; i++)
		start_child(ready, release);
	usleep(50000);
	close(release[1]);
	while (wait(NULL) > 0)
		continue;
}

int main(void)
{
	run_together(2);
	run_together(1);
	return 0;
}
