/*
 * Counts its own allocations and prints the figures as JSON, under the names of the analyzer's
 * totals, for tests to compare with its recording. It has one thread and no stdio buffer, so the C
 * library allocates nothing beside it. Every allocation is made below work(), and only by functions
 * that all allocators have.
 */
#include <malloc.h>

#include "tests/lib/check.h"

enum {
	BLOCKS = 1000,
	WAYS = 8
};

struct counted_block {
	void *address;
	size_t size;
};

static size_t allocations, allocated_bytes, temporary, temporary_bytes, peak_bytes, live_bytes;
static void *just_allocated, *first_block;

static struct counted_block count_allocation(void *address, size_t size)
{
	CHECK(address);
	KEEP(address);
	if (!allocations++)
		first_block = address;
	allocated_bytes += size;
	live_bytes += size;
	if (live_bytes > peak_bytes)
		peak_bytes = live_bytes;
	just_allocated = address;
	return (struct counted_block){ address, size };
}

static void *count_release(struct counted_block block)
{
	if (block.address == just_allocated) {
		temporary++;
		temporary_bytes += block.size;
	}
	/* By heaptrack_print's definition, which ours follows. */
	if (block.address == first_block) {
		temporary += !just_allocated;
		first_block = NULL;
	}
	just_allocated = NULL;
	live_bytes -= block.size;
	return block.address;
}

static NOINLINE struct counted_block allocate(int way, size_t units)
{
	void *volatile none = NULL;
	void *address = NULL;
	size_t size = 64 * units;
	switch (way) {
	case 0:
		return count_allocation(malloc(size + 3), size + 3);
	case 1:
		return count_allocation(calloc(units, 63), units * 63);
	case 2:
		return count_allocation(realloc(none, size + 5), size + 5);
	case 3:
		return count_allocation(reallocarray(none, units, 61), units * 61);
	case 4:
		CHECK(posix_memalign(&address, 128, size + 7) == 0);
		return count_allocation(address, size + 7);
	case 5:
		return count_allocation(aligned_alloc(64, size), size);
	case 6:
		return count_allocation(memalign(256, size + 9), size + 9);
	default:
		return count_allocation(valloc(size + 11), size + 11);
	}
}

static NOINLINE struct counted_block resize(struct counted_block block, size_t size)
{
	return count_allocation(realloc(count_release(block), size), size);
}

static NOINLINE void make_calls_that_count_for_nothing(struct counted_block block)
{
	volatile size_t too_much = (size_t)-1 / 2;
	void *volatile result = NULL;
	free(result);
	CHECK(!(result = malloc(too_much)));
	CHECK(!(result = calloc(too_much, 4)));
	CHECK(!(result = realloc(block.address, too_much)));
}

static NOINLINE void work(void)
{
	static struct counted_block blocks[BLOCKS];
	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = allocate(i % WAYS, 1 + i);
	make_calls_that_count_for_nothing(blocks[0]);
	for (int i = 0; i < 5000; i++)
		free(count_release(allocate(i % WAYS, 1 + i % 7)));

	/* A block that grows by one byte mostly stays in place; one that grows much moves. */
	for (int i = 0; i < BLOCKS; i += 3)
		blocks[i] = resize(blocks[i], i % 2 ? blocks[i].size + 1 : blocks[i].size * 3);
	struct counted_block vector = allocate(0, 1);
	while (vector.size < 8 << 20)
		vector = resize(vector, vector.size * 2);
	free(count_release(resize(vector, 100)));

	for (int i = 0; i < BLOCKS; i++)
		if (i % 100 != 42)
			free(count_release(blocks[i]));
}

int main(void)
{
	work();
	char text[256];
	int length = snprintf(
		text, sizeof(text),
		"{\"allocations\": %zu, \"allocated_bytes\": %zu, \"temporary\": %zu, "
		"\"temporary_bytes\": %zu, \"peak_bytes\": %zu, \"leaked_bytes\": %zu}\n",
		allocations, allocated_bytes, temporary, temporary_bytes, peak_bytes, live_bytes);
	CHECK(write(STDOUT_FILENO, text, length) == length);
	return 0;
}
