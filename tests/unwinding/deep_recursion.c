/*
 * Allocates in recursions of more than 1,024 frames, and prints the number of calls.
 * usage: deep_recursion SCENARIO SIZE
 */
#define MARKED_SIZE 16
#include <pthread.h>

#include "tests/lib/check.h"

static int size;

static NOINLINE void leaf(void)
{
	free(marked_site());
	KEEP(&calls);
}

static NOINLINE void fill(char *seen, int x, int y)
{
	if (x < 0 || y < 0 || x >= size || y >= size || seen[y * size + x])
		return;
	seen[y * size + x] = 1;
	leaf();
	fill(seen, x + 1, y);
	fill(seen, x, y + 1);
	fill(seen, x - 1, y);
	fill(seen, x, y - 1);
	KEEP(seen);
}

static NOINLINE void *flood(void *unused)
{
	char *seen = calloc(size, size);
	for (int i = 5 * size; i < size * size; i++)
		seen[i] = rand() % 100 < 25; /* Walls. */
	fill(seen, 0, 0);
	free(seen);
	KEEP(seen);
	return unused;
}

/* `size` functions call one another at random, and each allocates before and after. */
#define TEN(macro, n)                                                                       \
	macro(n##0) macro(n##1) macro(n##2) macro(n##3) macro(n##4) macro(n##5) macro(n##6) \
		macro(n##7) macro(n##8) macro(n##9)
#define FIFTY(macro) TEN(macro, 1) TEN(macro, 2) TEN(macro, 3) TEN(macro, 4) TEN(macro, 5)
static void (*const members[50])(int);
#define DEFINE_MEMBER(n)                                   \
	static NOINLINE void member_##n(int depth)         \
	{                                                  \
		leaf();                                    \
		if (depth)                                 \
			members[rand() % size](depth - 1); \
		leaf();                                    \
		KEEP(n);                                   \
	}
#define NAME_MEMBER(n) member_##n,
FIFTY(DEFINE_MEMBER)
static void (*const members[50])(int) = { FIFTY(NAME_MEMBER) };

static NOINLINE void *mutual(void *unused)
{
	for (int round = 0; round < 2; round++)
		members[0](5000);
	KEEP(unused);
	return unused;
}

static NOINLINE void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		leaf();
	KEEP(depth);
}

static NOINLINE void left(void)
{
	descend(size);
	KEEP(1);
}

static NOINLINE void right(void)
{
	descend(size);
	KEEP(2);
}

/* The stacks differ only at their outer ends. */
static NOINLINE void *twins(void *unused)
{
	for (volatile int round = 0; round < 30; round++)
		(round % 3 ? left : right)();
	return unused;
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	size = atoi(argv[2]);
	int count = strcmp(argv[1], "threads") ? 1 : 8;
	void *(*scenario)(void *) = !strcmp(argv[1], "mutual")	? mutual
				    : !strcmp(argv[1], "twins") ? twins
								: flood;
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, (size_t)256 << 20);
	pthread_t threads[8];
	for (int i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], &attributes, scenario, NULL) == 0);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%lu\n", calls);
}
