/*
 * For programs that make a burst of calls of marked_site, do something that might disturb the
 * recording, make another burst, and print how many calls that was.
 */
#pragma once

#include <pthread.h>

#define MARKED_SIZE 778
#include "tests/lib/check.h"

static NOINLINE void burst(void)
{
	for (int i = 0; i < 1000; i++)
		free(marked_site());
}

static inline void print_calls(void)
{
	char text[32];
	int length = snprintf(text, sizeof(text), "%lu\n", calls);
	CHECK(write(STDOUT_FILENO, text, length) == length);
}

static inline void *burst_in_thread(void *unused)
{
	burst();
	return NULL;
}

static inline void start_new_threads(void)
{
	pthread_t threads[8];
	for (int i = 0; i < 8; i++)
		CHECK(pthread_create(&threads[i], NULL, burst_in_thread, NULL) == 0);
	for (int i = 0; i < 8; i++)
		pthread_join(threads[i], NULL);
}

static inline int run_between_bursts(void (*action)(void))
{
	burst();
	action();
	burst();
	print_calls();
	return 0;
}
