/*
 * Builds a random graph of blocks, with cycles and interior pointers, below roots of every kind. It
 * prints the graph, from which the test works out what a scan must find.
 * usage: random_graph SEED exit|request
 */
#include <pthread.h>
#include <sys/mman.h>

#include "include/heaptrace.h"
#include "tests/lib/hidden.h"

enum {
	MOST_BLOCKS = 3000,
	THREADS = 3,
	SLOTS = 3 /* Of each root. */
};

void *volatile first_global[SLOTS], *volatile second_global[SLOTS];
static _Thread_local void *volatile thread_local[SLOTS];
static uintptr_t blocks[MOST_BLOCKS];
static size_t sizes[MOST_BLOCKS], count;
static pthread_barrier_t barrier;

static size_t below(size_t limit)
{
	CHECK(limit);
	return (size_t)random() % limit;
}

static void *pointer_into(size_t block)
{
	/* The last word is left out: another allocation's header may look like a pointer to it. */
	return (char *)reveal(blocks[block]) + (below(3) ? 0 : below(sizes[block] - 7));
}

static NOINLINE void build_graph(void)
{
	count = 50 + below(MOST_BLOCKS - 50);
	for (size_t i = 0; i < count; i++) {
		/* Every so often a block is freed, with pointers in it, which must not count. */
		void *volatile *freed = below(4) || !i ? NULL : malloc(2048);
		sizes[i] = 8 + (below(50) ? below(200) : below(300000));
		blocks[i] = hide(calloc(1, sizes[i]));
		printf("block %zu\n", sizes[i]);
		if (freed)
			freed[100] = reveal(blocks[below(i)]);
		free((void *)freed);
	}
	size_t percent = 60 + below(80);
	for (size_t i = 0; i < count; i++) {
		for (size_t slot = 0; slot < 4 && (slot + 1) * sizeof(void *) <= sizes[i]; slot++) {
			if (below(400) >= percent)
				continue;
			size_t target =
				below(3) ? (i + count + below(21) - 10) % count : below(count);
			size_t word = slot == 3 ? sizes[i] / sizeof(void *) - 1 : slot;
			((void **)reveal(blocks[i]))[word] = pointer_into(target);
			printf("edge %zu %zu\n", i, target);
		}
	}
}

static NOINLINE void fill_root(void *volatile *slots, const char *kind, long thread)
{
	for (size_t slot = 0; slot < SLOTS; slot++) {
		size_t target = below(count);
		slots[slot] = pointer_into(target);
		printf("root %s:%ld %zu\n", kind, thread, target);
	}
}

static void *run_thread(void *number)
{
	void *volatile local[SLOTS];
	fill_root(local, "stack", (long)number);
	fill_root(thread_local, "tls", (long)number);
	wipe_traces();
	pthread_barrier_wait(&barrier);
	for (;;)
		pause();
}

int main(int argc, char **argv)
{
	static char buffer[BUFSIZ];
	CHECK(argc == 3);
	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	srandom((unsigned)strtoul(argv[1], NULL, 10));
	build_graph();
	fill_root(first_global, "first_global", 0);
	fill_root(second_global, "second_global", 0);
	fill_root(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		  "mapping", 0);
	fill_root(thread_local, "tls", 1);
	pthread_barrier_init(&barrier, NULL, 2);
	for (long number = 2; number < 2 + THREADS; number++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, run_thread, (void *)number) == 0);
		pthread_barrier_wait(&barrier);
	}
	wipe_traces();
	if (strcmp(argv[2], "request") == 0)
		printf("result %ld\n", heaptrace_scan());
	return 0;
}
