/*
 * Holds known amounts of resident memory of each kind, for tests of the residency readings.
 * usage: resident_memory SCENARIO [PARAMETER]
 */
#include <sys/prctl.h>

#include "tests/memory/scenario.h"

enum {
	BLOCK_BYTES = 5000
};

static void **fill_heap(size_t count)
{
	void **blocks = malloc(count * sizeof(*blocks));
	for (size_t i = 0; i < count; i++)
		blocks[i] = touch(malloc(BLOCK_BYTES), BLOCK_BYTES);
	return blocks;
}

static void **free_every_second(size_t count)
{
	void **blocks = fill_heap(count);
	keep(malloc(1000 * MIB));
	for (size_t i = 0; i < count; i += 2)
		free(blocks[i]);
	return blocks;
}

static void fragment(void)
{
	keep(free_every_second((size_t)atoi(parameter) * 1000000 / BLOCK_BYTES));
}

/* The block that is kept stops glibc from trimming the heap. */
static void clean_up(void)
{
	const size_t count = 20000;
	void **blocks = fill_heap(count);
	for (size_t i = 0; i + 1 < count; i++)
		free(blocks[i]);
}

static void fragment_and_tidy_up(void)
{
	const size_t count = 20000;
	void **blocks = free_every_second(count);
	wait_for_test();
	for (size_t i = 1; i < count; i += 2)
		free(blocks[i]);
}

static NOINLINE void map_and_touch_half(void)
{
	touch(map_anonymous(40 * MIB, PROT_READ | PROT_WRITE), 20 * MIB);
}

static NOINLINE void map_and_touch_little(void)
{
	touch(map_anonymous(30 * MIB, PROT_READ | PROT_WRITE), 2 * MIB);
}

static NOINLINE void only_reserve(void)
{
	keep(map_anonymous(100 * MIB, PROT_NONE));
}

static void of_each_kind(void)
{
	if (parameter)
		prctl(PR_SET_DUMPABLE, 0);
	map_and_touch_half();
	map_and_touch_little();
	only_reserve();
	keep(fill_heap(2000));
	int file = open("data", O_RDWR | O_CREAT, 0600);
	REQUIRE(ftruncate(file, 8 * MIB) == 0);
	touch(mmap(NULL, 8 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), 8 * MIB);
	show("/proc/self/status");
}

static NOINLINE void only_read(volatile char *place)
{
	REQUIRE(mmap((void *)place, 30 * MIB, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == place);
	for (size_t at = 0; at < 30 * MIB && !parameter; at += PAGE)
		(void)place[at];
}

/* Two neighbours that the kernel lists as one. A parameter forks instead of reading. */
static NOINLINE void write_beside_zeros(void)
{
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	char *memory = map_anonymous(70 * MIB, PROT_READ | PROT_WRITE);
	only_read(memory);
	touch(memory, 2 * MIB);
	touch(memory + 30 * MIB, 20 * MIB);
	int ends[2];
	if (parameter && pipe(ends) == 0 && fork() == 0)
		_exit(close(ends[1]) || read(ends[0], memory, 1));
}

static void rise_and_fall(void)
{
	void *block = touch(malloc(60 * MIB), 60 * MIB);
	wait_for_test();
	free(block);
	wait_for_test();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = { { "fragment", fragment },
						     { "tidy", fragment_and_tidy_up },
						     { "kinds", of_each_kind },
						     { "rise-and-fall", rise_and_fall },
						     { "zeros", write_beside_zeros },
						     { "clean-up", clean_up },
						     { 0 } };
	return argc < 2 || run_scenario(scenarios, argv);
}
