/*
 * With many sizes, keeps a third of its blocks in a list, loses a third and frees the rest, on two
 * threads. Prints the bytes and blocks that are lost, and then those that are kept.
 */
#include <pthread.h>

#include "tests/lib/hidden.h"

static void *volatile kept_list;
static size_t sums[2][2];

static NOINLINE void *allocate(void *unused)
{
	static uintptr_t freed[1000];
	for (size_t i = 0; i < 3000; i++) {
		size_t size = i % 500 < 3 ? 100000 + 1000 * i : 8 + i % 700;
		void **block = calloc(1, size);
		KEEP(block);
		if (i % 3 == 2) {
			freed[i / 3] = hide(block);
			continue;
		}
		sums[i % 3][0] += size;
		sums[i % 3][1]++;
		if (i % 3) {
			*block = kept_list;
			kept_list = block;
		}
	}
	for (size_t i = 0; i < 1000; i++)
		free(reveal(freed[i]));
	return unused;
}

int main(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, allocate, NULL) == 0 &&
	      pthread_join(thread, NULL) == 0);
	allocate(NULL);
	printf("%zu %zu %zu %zu\n", sums[0][0], sums[0][1], sums[1][0], sums[1][1]);
}
