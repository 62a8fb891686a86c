/*
 * Allocates from ever new stacks, or in ever new sizes, and prints what the totals must be.
 * usage: many_stacks PATH_BITS SIZES CALLS
 */
#include "tests/lib/check.h"

enum {
	SLOTS = 500
};

static void *blocks[SLOTS];
static size_t sizes[SLOTS];
static size_t size_count, allocated, live, peak;

static NOINLINE void marked_site(void)
{
	int slot = rand() % SLOTS;
	size_t size = 1 + (size_t)rand() % size_count;
	if (rand() % 2) {
		blocks[slot] = realloc(blocks[slot], size);
	} else {
		free(blocks[slot]);
		blocks[slot] = malloc(size);
	}
	allocated += size;
	live += size - sizes[slot];
	sizes[slot] = size;
	peak = live > peak ? live : peak;
}

static NOINLINE void branch(int levels)
{
	if (!levels) {
		marked_site();
	} else if (rand() % 2) {
		branch(levels - 1);
		KEEP(1);
	} else {
		branch(levels - 1);
		KEEP(2);
	}
	KEEP(levels);
}

int main(int argc, char **argv)
{
	CHECK(argc == 4);
	size_count = (size_t)atol(argv[2]);
	long count = atol(argv[3]);
	for (long i = 0; i < count; i++)
		branch(atoi(argv[1]));
	setvbuf(stdout, NULL, _IONBF, 0);
	printf("{\"allocations\": %ld, \"allocated_bytes\": %zu, \"peak_bytes\": %zu, "
	       "\"leaked_bytes\": %zu}\n",
	       count, allocated, peak, live);
}
