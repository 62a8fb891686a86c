// build: gcc $FLAGS -pthread "$SOURCE" -o realloc_race
// expect: 40000 calls of 2000 bytes in marked_site

/*
 * Two threads share one arena. Each grows its block with a realloc that moves it, so the other
 * thread can be handed the old address before the tracer has logged its release. Every block is
 * freed; an ordering mistake shows as a leak or as two live blocks at one address.
 */
#include <malloc.h>
#include <pthread.h>

#define MARKED_SIZE 2000
#include "tests/lib/check.h"

static void *worker(void *arg)
{
	for (int i = 0; i < 20000; i++) {
		void *p = marked_site();
		void *volatile fence = malloc(1500); /* keeps p from growing in place */
		void *volatile q = realloc(p, 9000);
		CHECK(q != NULL);
		free(fence);
		free(q);
	}
	return arg;
}

int main(void)
{
	pthread_t t[2];
	mallopt(M_ARENA_MAX, 1);
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&t[i], NULL, worker, NULL) == 0);
	for (int i = 0; i < 2; i++)
		pthread_join(t[i], NULL);
	CHECK(calls == 40000);
	puts("ok");
	return 0;
}
