/*
 * Unmaps the middle of a mapping, allocates so much and from such a depth that the shim needs more
 * memory, and maps the hole again. Having one thread, it may count on the hole being empty.
 */
#define MARKED_SIZE 100
#include <sys/mman.h>

#include "tests/lib/check.h"

enum {
	MIB = 1 << 20,
	HOLE = 64 * MIB,
	FLAGS = MAP_PRIVATE | MAP_ANONYMOUS
};

static NOINLINE void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	free(marked_site());
}

static void allocate(void)
{
	for (int i = 0; i < 200000; i++)
		free(marked_site());
	descend(1999);
}

int main(void)
{
	char *whole = mmap(NULL, HOLE + 2 * MIB, PROT_NONE, FLAGS, -1, 0);
	CHECK(whole != MAP_FAILED);
	char *hole = whole + MIB;
	CHECK(munmap(hole, HOLE) == 0);
	allocate();
	CHECK(mmap(hole, HOLE, PROT_NONE, FLAGS | MAP_FIXED, -1, 0) == hole);
	allocate();
}
