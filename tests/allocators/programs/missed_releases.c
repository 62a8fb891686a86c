/*
 * Releases blocks in ways that the shim does not see, or reuses addresses in ways that only look
 * so. usage: missed_releases SCENARIO
 */
#include <heaptrace.h>
#include <sys/wait.h>

#define MARKED_SIZE 10000
#include "tests/lib/check.h"

#ifdef JEMALLOC
#include <jemalloc/jemalloc.h>
#endif

enum {
	ROUNDS = 1000,
	MANY = 300000 /* More than the writer's table of recent blocks holds. */
};

void __libc_free(void *block);

static void one_address(void)
{
	for (int i = 0; i < ROUNDS; i++)
		__libc_free(marked_site());
}

/* Only realloc ever returns the lost block's address, since the small block's is another. */
static void by_realloc(void)
{
	void *first = malloc(1);
	KEEP(malloc(1)); /* Keeps it from growing in place. */
	free(first);
	for (int i = 0; i < ROUNDS; i++) {
		void *block = realloc(malloc(1), MARKED_SIZE);
		KEEP(block);
		__libc_free(block);
	}
}

/* The second round's releases are seen, so nothing is left if every duplicate was found. */
static void old_blocks(void)
{
	static void *blocks[MANY];
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < MANY; i++)
			KEEP(blocks[i] = malloc(24));
		for (int i = 0; i < MANY; i++)
			(round ? free : __libc_free)(blocks[i]);
	}
}

static void with_pauses(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		__libc_free(marked_site());
		heaptrace_pause();
		__libc_free(marked_site());
		heaptrace_resume();
	}
}

static void in_child(void)
{
	int status;
	pid_t child = fork();
	if (!child) {
		one_address();
		exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void pool_reset(void)
{
	static char pool[MARKED_SIZE];
	for (volatile int i = 0; i < ROUNDS; i++)
		heaptrace_report_alloc(pool, sizeof(pool));
}

/* malloc's block, a pool's slab, an object that fills the slab and a part of that object. */
/* The small block, which is hardly ever a sample, takes the address of the large one. */
static void smaller_successor(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		__libc_free(marked_site());
		KEEP(malloc(1));
	}
}

static void two_callers_of_pool(void)
{
	static char pool[MARKED_SIZE];
	heaptrace_report_alloc(pool + 1, 1); /* The first block has an info of its own. */
	heaptrace_report_alloc(pool, MARKED_SIZE);
	heaptrace_report_alloc(pool, MARKED_SIZE);
	KEEP(pool);
}

static void nested_pools(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		char *block = marked_site();
		heaptrace_report_alloc(block, 1100);
		heaptrace_report_alloc(block, 900);
		for (int j = 0; j < 2; j++) {
			heaptrace_report_alloc(block, 10);
			heaptrace_report_free(block);
		}
		heaptrace_report_free(block);
		heaptrace_report_free(block);
		free(block);
	}
}

static void impossible_size(void)
{
	char *block = marked_site();
	heaptrace_report_alloc(block, (size_t)block);
	heaptrace_report_alloc(block + 1, (size_t)-1);
	heaptrace_report_free(block);
	free(block);
}

#ifdef JEMALLOC
static void arena_reset(void)
{
	unsigned arena;
	size_t size = sizeof(arena);
	char name[32];
	CHECK(mallctl("arenas.create", &arena, &size, NULL, 0) == 0);
	snprintf(name, sizeof(name), "arena.%u.reset", arena);
	for (int i = 0; i < ROUNDS; i++) {
		KEEP(mallocx(MARKED_SIZE, MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE));
		CHECK(mallctl(name, NULL, NULL, NULL, 0) == 0);
	}
}

static void *last_extent;

static void *take_extent(extent_hooks_t *hooks, void *at, size_t size, size_t alignment, bool *zero,
			 bool *commit, unsigned arena)
{
	(void)hooks, (void)arena;
	if (at || posix_memalign(&last_extent, alignment, size) != 0)
		return NULL;
	*zero = *commit = true;
	return memset(last_extent, 0, size);
}

/* For a jemalloc that leaves malloc to the C library, and here takes its memory from there. */
static void layered(void)
{
	static extent_hooks_t hooks = { .alloc = take_extent };
	extent_hooks_t *pointer = &hooks;
	unsigned arena;
	size_t size = sizeof(arena);
	CHECK(mallctl("arenas.create", &arena, &size, &pointer, sizeof(pointer)) == 0);
	int flags = MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE;
	void *block = mallocx(64, flags);
	CHECK(block == last_extent);
	dallocx(block, flags);
}
#endif

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = { SCENARIO(one_address),
						     SCENARIO(by_realloc),
						     SCENARIO(old_blocks),
						     SCENARIO(with_pauses),
						     SCENARIO(in_child),
						     SCENARIO(pool_reset),
						     SCENARIO(smaller_successor),
						     SCENARIO(two_callers_of_pool),
						     SCENARIO(nested_pools),
						     SCENARIO(impossible_size),
#ifdef JEMALLOC
						     SCENARIO(arena_reset),
						     SCENARIO(layered),
#endif
						     { 0 } };
	CHECK(argc == 2);
	find_scenario(scenarios, argv[1])->run();
	return 0;
}
