/*
 * On each of four threads, keeps small and large blocks and makes temporary and resized ones. The
 * amounts are known, so that tests can judge the estimates of a sampled recording.
 */
#include <pthread.h>

#include "tests/lib/check.h"

enum {
	THREADS = 4,
	CALLS = 100000,
	LARGE_CALLS = 50
};

static NOINLINE void keep_small(void)
{
	for (int i = 0; i < CALLS; i++)
		KEEP(malloc(100));
}

static NOINLINE void keep_large(void)
{
	for (int i = 0; i < LARGE_CALLS; i++)
		KEEP(malloc(1 << 20));
}

static NOINLINE void release_at_once(void)
{
	for (int i = 0; i < CALLS; i++) {
		void *block = calloc(1, 200);
		KEEP(block);
		free(block);
	}
}

static NOINLINE void resize_and_release(void)
{
	void *block = NULL;
	for (int i = 0; i < CALLS; i++) {
		CHECK((block = realloc(block, i % 2 ? 100 : 500)));
		void *between = malloc(0);
		KEEP(between);
		free(between);
	}
	free(block);
}

static void *work(void *unused)
{
	keep_small();
	keep_large();
	release_at_once();
	resize_and_release();
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
