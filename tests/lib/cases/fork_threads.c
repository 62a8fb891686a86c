// build: gcc $FLAGS -pthread "$SOURCE" -o fork_threads
// expect: 40000 calls of 101 bytes in marked_site

/*
 * Forks 40 times while two threads allocate. Each child allocates (not in marked_site) and leaves
 * through exit(), so a tracer lock copied while held hangs it. The count is the parent's; nothing
 * may be recorded twice.
 */
#include <pthread.h>
#include <sys/wait.h>

#define MARKED_SIZE 101
#include "tests/lib/check.h"

enum {
	ROUNDS = 40,
	PER_ROUND = 500
};
static pthread_barrier_t gate;

static void *worker(void *arg)
{
	for (int r = 0; r < ROUNDS; r++) {
		pthread_barrier_wait(&gate);
		for (int i = 0; i < PER_ROUND; i++)
			free(marked_site());
	}
	return arg;
}

int main(void)
{
	pthread_t t[2];
	pthread_barrier_init(&gate, NULL, 3);
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&t[i], NULL, worker, NULL) == 0);
	for (int r = 0; r < ROUNDS; r++) {
		pthread_barrier_wait(&gate);
		usleep(r * 3); /* move the fork around inside the workers' burst */
		pid_t pid = fork();
		CHECK(pid >= 0);
		if (pid == 0) {
			alarm(3); /* turns a hang into a visible failure */
			void *volatile p = malloc(55);
			free(p);
			exit(0);
		}
		int status;
		CHECK(waitpid(pid, &status, 0) == pid);
		int child_hung = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
		CHECK(!child_hung);
		CHECK(status == 0);
	}
	for (int i = 0; i < 2; i++)
		pthread_join(t[i], NULL);
	CHECK(calls == 40000);
	puts("ok");
	return 0;
}
