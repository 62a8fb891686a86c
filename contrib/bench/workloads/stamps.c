/*
 * Threads take numbers from one counter, as the shim takes stamps. Prints the nanoseconds for each.
 * In a race they take them as fast as they can. In turns each waits for its own number, so that the
 * counter moves to another core every time.
 * usage: stamps race|turns THREADS
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
	MAX_THREADS = 1024,
	RACING_STAMPS = 20000000,
	STAMPS_IN_TURNS = 1000000
};

static _Alignas(128) _Atomic uint64_t counter;
static _Alignas(128) bool takes_turns;
static uint64_t thread_count, stamps;

static void *take_stamps(void *first)
{
	for (uint64_t stamp = (uintptr_t)first; stamp < stamps; stamp += thread_count) {
		while (takes_turns && counter != stamp)
			continue;
		counter++;
	}
	return NULL;
}

static double now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
	static pthread_t threads[MAX_THREADS];
	thread_count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
	if (thread_count < 1 || thread_count > MAX_THREADS)
		return fputs("usage: stamps race|turns THREADS\n", stderr), 2;
	takes_turns = strcmp(argv[1], "turns") == 0;
	stamps = takes_turns ? STAMPS_IN_TURNS : RACING_STAMPS;
	double start_ns = now_ns();
	for (uintptr_t i = 0; i < thread_count; i++)
		if (pthread_create(&threads[i], NULL, take_stamps, (void *)i) != 0)
			return fputs("stamps: cannot start a thread\n", stderr), 1;
	for (uintptr_t i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	printf("%.2f\n", (now_ns() - start_ns) / (double)stamps);
	return 0;
}
