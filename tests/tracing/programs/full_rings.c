/*
 * Many threads fill their rings again and again: independently, under one lock or between barriers.
 * None may wait for room forever. Prints how many calls they made.
 * usage: full_rings free|locked|barriers
 */
#include <pthread.h>

#define MARKED_SIZE 121
#include "tests/lib/check.h"

enum {
	THREADS = 24,
	ROUNDS = 4,
	CALLS_PER_ROUND = 5000
};

static const char *mode;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

static void *work(void *unused)
{
	pthread_barrier_wait(&barrier);
	for (int round = 0; round < ROUNDS; round++) {
		if (strcmp(mode, "locked") == 0)
			pthread_mutex_lock(&lock);
		for (int i = 0; i < CALLS_PER_ROUND; i++)
			free(marked_site());
		if (strcmp(mode, "locked") == 0)
			pthread_mutex_unlock(&lock);
		if (strcmp(mode, "barriers") == 0)
			pthread_barrier_wait(&barrier);
	}
	return unused;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	mode = argv[1];
	pthread_t threads[THREADS];
	pthread_barrier_init(&barrier, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%lu\n", calls);
	return 0;
}
