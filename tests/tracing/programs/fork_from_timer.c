/*
 * Forks hundreds of times from a timer's handler, so that some child resumes at every point of the
 * shim's path through malloc and free. Each child finishes that call, and must exit cleanly.
 */
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/lib/check.h"

enum {
	FORKS = 600
};

static volatile sig_atomic_t forks, is_child;

static void set_timer(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 150 + forks % 97 }, NULL);
}

static void fork_and_return(int unused)
{
	pid_t child = _Fork();
	int status;
	is_child = child == 0;
	if (is_child)
		return;
	CHECK(waitpid(child, &status, 0) == child && status == 0);
	if (++forks < FORKS)
		set_timer();
}

int main(void)
{
	signal(SIGALRM, fork_and_return);
	set_timer();
	while (forks < FORKS && !is_child) {
		void *block = malloc(64);
		KEEP(block);
		free(block);
	}
	if (is_child)
		_exit(0);
	puts("ok");
	return 0;
}
