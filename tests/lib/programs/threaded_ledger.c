/*
 * Threads allocate, resize and release blocks in shared slots, so that most blocks die on another
 * thread. Prints its ledger of the calls below step(): calls, bytes, peak, bytes still live.
 * It tests that the events of different threads are recorded in their true order.
 * usage: threaded_ledger SEED STEPS locked|racing
 *
 * Locked, each step and its entry are atomic, so the ledger knows every moment. Racing, only the
 * quiet moment half way is known, and a huge block makes that the peak.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "tests/lib/check.h"

enum {
	THREADS = 6,
	SLOTS = 64,
	LARGEST = 200000,
	HUGE_SIZE = 2 * (SLOTS + THREADS) * LARGEST,
};

static _Atomic(size_t *) slots[SLOTS]; /* A block starts with its size. */
static atomic_size_t calls, bytes, live, peak;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t half_way;
static long steps;
static bool locked;

static size_t *count_allocation(size_t *block, size_t size)
{
	CHECK(block);
	calls++;
	bytes += size;
	size_t now = atomic_fetch_add(&live, size) + size;
	if ((locked || size == HUGE_SIZE) && now > peak)
		peak = now;
	*block = size;
	KEEP(block);
	return block;
}

static size_t *count_release(size_t *block)
{
	if (block)
		live -= *block;
	return block;
}

static NOINLINE void step(unsigned *seed, size_t size)
{
	size_t *block = atomic_exchange(&slots[rand_r(seed) % SLOTS], NULL);
	if (size == HUGE_SIZE || rand_r(seed) % 2) {
		block = count_allocation(realloc(count_release(block), size), size);
	} else {
		free(count_release(block));
		block = count_allocation(rand_r(seed) % 2 ? malloc(size) : calloc(1, size), size);
	}
	if (size != HUGE_SIZE)
		block = atomic_exchange(&slots[rand_r(seed) % SLOTS], block);
	free(count_release(block));
}

static void *worker(void *argument)
{
	unsigned *seed = argument;
	for (long i = 0; i < steps; i++) {
		if (!locked && i == steps / 2) {
			if (pthread_barrier_wait(&half_way) != 0)
				step(seed, HUGE_SIZE);
			pthread_barrier_wait(&half_way);
		}
		size_t size = rand_r(seed) % 500 ? 8 + 40 * (rand_r(seed) % 100) : LARGEST;
		if (locked)
			pthread_mutex_lock(&lock);
		step(seed, size);
		if (locked)
			pthread_mutex_unlock(&lock);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc == 4);
	steps = atol(argv[2]);
	locked = strcmp(argv[3], "locked") == 0;
	mallopt(M_ARENA_MAX, 1); /* An address that one thread frees is soon another's. */
	pthread_barrier_init(&half_way, NULL, THREADS);
	pthread_t threads[THREADS];
	unsigned seeds[THREADS];
	for (int i = 0; i < THREADS; i++) {
		seeds[i] = (unsigned)atoi(argv[1]) * THREADS + i;
		CHECK(pthread_create(&threads[i], NULL, worker, &seeds[i]) == 0);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%zu %zu %zu %zu\n", +calls, +bytes, +peak, +live);
	return 0;
}
