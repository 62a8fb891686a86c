// Each function has one habit, and makes a known number of calls.
#include <cstdlib>
#include <vector>

#define NOINLINE __attribute__((noinline))

static void *volatile escaped;

extern "C" NOINLINE void append_bytes()
{
	void *buffer = nullptr;
	for (size_t size = 8; size <= 8 * 3000; size += 8)
		escaped = buffer = realloc(buffer, size);
	free(buffer);
}

extern "C" NOINLINE void push_without_reserving()
{
	for (int round = 0; round < 300; round++) {
		std::vector<long> numbers;
		for (int i = 0; i < 512; i++)
			numbers.push_back(i);
		escaped = numbers.data();
	}
}

extern "C" NOINLINE void replace_at_random()
{
	static unsigned state = 1;
	for (int i = 0; i < 3000; i++) {
		void *old = escaped;
		escaped = malloc(1 + rand_r(&state) % 1000);
		if (i)
			free(old);
	}
}

// Each block lives while the next one is allocated, so none is temporary.
extern "C" NOINLINE void overlap_briefly()
{
	for (int i = 0; i < 10000; i++) {
		void *blocks[2];
		for (size_t j = 0; j < 2; j++)
			escaped = blocks[j] = malloc(40 + j);
		for (void *block : blocks)
			free(block);
	}
}

extern "C" NOINLINE void keep_blocks()
{
	for (int i = 0; i < 20000; i++)
		escaped = malloc(32);
}

int main()
{
	append_bytes();
	push_without_reserving();
	replace_at_random();
	overlap_briefly();
	keep_blocks();
}
