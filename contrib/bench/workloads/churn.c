/*
 * Allocation-bound load: each thread descends through varied call paths and replaces slots in a
 * live set. Build it with -fno-optimize-sibling-calls.
 * usage: churn THREADS ALLOCATIONS_PER_THREAD DEPTH
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline, noipa))
enum {
	SLOTS = 4096,
	BURST = 8,
	BRANCHING_LEVELS = 8,
	MAX_THREADS = 1024
};

struct churn_worker {
	uint64_t random;
	void *slots[SLOTS];
};

static long allocations;
static int depth;

static uint64_t next(struct churn_worker *w)
{
	w->random ^= w->random << 13;
	w->random ^= w->random >> 7;
	w->random ^= w->random << 17;
	return w->random;
}

static NOINLINE void burst(struct churn_worker *w)
{
	for (int i = 0; i < BURST; i++) {
		uint64_t r = next(w);
		void **slot = &w->slots[r % SLOTS];
		free(*slot);
		*slot = malloc(16 + (r >> 32) % 16 * 16);
	}
}

static void descend(struct churn_worker *w, int left, uint64_t path);
static NOINLINE void go_left(struct churn_worker *w, int left, uint64_t path)
{
	descend(w, left, path);
}
static NOINLINE void go_right(struct churn_worker *w, int left, uint64_t path)
{
	descend(w, left, path);
}

static inline __attribute__((always_inline)) void descend(struct churn_worker *w, int left,
							  uint64_t path)
{
	if (left == 0)
		burst(w);
	else if (left <= BRANCHING_LEVELS && (path >> left & 1))
		go_right(w, left - 1, path);
	else
		go_left(w, left - 1, path);
}

static void *run(void *seed)
{
	struct churn_worker *w = calloc(1, sizeof *w);
	w->random = 0x9e3779b97f4a7c15u * ((uintptr_t)seed + 1);
	for (long done = 0; done < allocations; done += BURST)
		go_left(w, depth, next(w));
	for (int i = 0; i < SLOTS; i++)
		free(w->slots[i]);
	free(w);
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_t threads[MAX_THREADS];
	int count = argc == 4 ? atoi(argv[1]) : 0;
	if (count < 1 || count > MAX_THREADS)
		return fputs("usage: churn THREADS ALLOCATIONS_PER_THREAD DEPTH\n", stderr), 2;
	allocations = atol(argv[2]);
	depth = atoi(argv[3]);
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, run, (void *)(uintptr_t)i);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
