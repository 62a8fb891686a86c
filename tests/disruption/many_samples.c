/* Threads keep many blocks live, and free each other's, while the set of samples grows. */
#define MARKED_SIZE 64
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "../../include/heaptrace.h"
#include "../lib/check.h"

enum {
	THREADS = 4,
	BLOCKS = 100000,
	KEPT = 10
};

static void *blocks[THREADS][BLOCKS];
static pthread_barrier_t all_filled;

/* A pool, since malloc is not safe here. */
static void on_timer(int unused)
{
	static _Thread_local char block[64];
	heaptrace_report_alloc(block, sizeof(block));
	heaptrace_report_free(block);
}

static void *churn(void *argument)
{
	size_t self = (size_t)argument;
	for (size_t i = 0; i < BLOCKS; i++) {
		blocks[self][i] = marked_site();
		free(blocks[self][i / 2]);
		blocks[self][i / 2] = marked_site();
	}
	pthread_barrier_wait(&all_filled);
	for (size_t i = KEPT; i < BLOCKS; i++)
		free(blocks[(self + 1) % THREADS][i]);
	return NULL;
}

int main(void)
{
	pthread_t threads[THREADS];
	pthread_barrier_init(&all_filled, NULL, THREADS);
	signal(SIGALRM, on_timer);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	for (size_t i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, churn, (void *)i) == 0);
	for (int i = 0, status; i < 5; i++) {
		if (fork() == 0) {
			free(marked_site());
			_exit(0);
		}
		CHECK(wait(&status) > 0 && status == 0);
	}
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}
