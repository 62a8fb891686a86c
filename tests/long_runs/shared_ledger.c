/*
 * Eight threads allocate, resize and release blocks of random sizes, and pass some to one another.
 * Each keeps a ledger in FILE, which a test can read even if the program is killed.
 * usage: shared_ledger FILE STEPS LARGEST_SIZE [wait]
 * With 0 steps it runs until it is killed. With `wait` it begins when its input ends.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

#include "tests/lib/check.h"

enum {
	THREADS = 8,
	SLOTS = 4096
};

struct totals {
	int64_t calls;
	int64_t allocated;
	int64_t live; /* What this thread has allocated, less what it has released. */
};

/* The recording has one of the two for each thread: that before its latest call, or that after. */
struct ledger {
	volatile int64_t entries;
	volatile struct totals totals[2];
};

static size_t *_Atomic slots[SLOTS];
static long steps, largest;

static void enter(struct ledger *ledger, size_t allocated, size_t released)
{
	struct totals next = ledger->totals[ledger->entries % 2];
	next.calls += allocated != 0;
	next.allocated += (int64_t)allocated;
	next.live += (int64_t)allocated - (int64_t)released;
	ledger->totals[(ledger->entries + 1) % 2] = next;
	ledger->entries++;
}

static NOINLINE size_t *resize(struct ledger *ledger, size_t *block, size_t size)
{
	CHECK(size >= sizeof(*block));
	enter(ledger, size, block ? *block : 0);
	block = realloc(block, size);
	CHECK(block);
	*block = size;
	return block;
}

static NOINLINE size_t *descend(struct ledger *ledger, size_t *block, size_t size, unsigned depth)
{
	block = depth ? descend(ledger, block, size, depth - 1) : resize(ledger, block, size);
	KEEP(block);
	return block;
}

static void release(struct ledger *ledger, size_t *block)
{
	if (block)
		enter(ledger, 0, *block);
	free(block);
}

NOINLINE void *work(void *ledger)
{
	unsigned seed = (unsigned)(uintptr_t)ledger % 4096;
	for (long step = 0; !steps || step < steps; step++) {
		size_t *_Atomic *slot = &slots[rand_r(&seed) % SLOTS];
		size_t size = sizeof(size_t) + (size_t)(rand_r(&seed) % largest);
		size_t *block = rand_r(&seed) % 4 ? NULL : atomic_exchange(slot, NULL);
		block = descend(ledger, block, size, (unsigned)rand_r(&seed) % 8);
		release(ledger, rand_r(&seed) % 4 ? atomic_exchange(slot, block) : block);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc == 4 || argc == 5);
	steps = atol(argv[2]);
	largest = atol(argv[3]);
	size_t size = THREADS * sizeof(struct ledger);
	int fd = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0600);
	CHECK(fd >= 0 && ftruncate(fd, size) == 0);
	struct ledger *ledgers = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(ledgers != MAP_FAILED);
	alarm(100);
	CHECK(argc == 4 || getchar() == EOF);
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, work, &ledgers[i]) == 0);
	CHECK(write(STDOUT_FILENO, "\n", 1) == 1);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}
