/*
 * Allocates below the frames of odd_frames_PROCESSOR.S.
 * usage: odd_frames cost ABOVE BELOW KIND...   prints the instructions of an allocation with those
 *                                              frames between so many ordinary ones (x86-64)
 *        odd_frames mix THREADS CALLS KIND...  allocates on random stacks of those frames. A
 * block's size is the sum of each kind's length times its depth
 */
#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/lib/check.h"

typedef void frame_function(void (*function)(void *), void *argument);
frame_function through_sp, through_base1, through_base2, through_base3, through_base4,
	through_base5, through_load, through_two_loads, through_moved_register, through_sum;
#ifdef __aarch64__
frame_function through_gap, through_long_gap, through_longest_gap, through_signed,
	through_record_only, through_long_record_only, through_unknown;
#endif

static NOINLINE void through_alloca(void (*function)(void *), void *argument)
{
	KEEP(alloca(16 + (size_t)rand() % 3 * 16));
	function(argument);
	KEEP(argument);
}

static NOINLINE void through_realigned(void (*function)(void *), void *argument)
{
	_Alignas(128) char aligned[128];
	KEEP(aligned);
	KEEP(alloca(16 + (size_t)rand() % 3 * 16));
	function(argument);
	KEEP(aligned);
}

static NOINLINE void through_saving_all(void (*function)(void *), void *argument)
{
#ifdef __x86_64__
	__asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r13d, %%r13d;"
			 "xor %%r14d, %%r14d; xor %%r15d, %%r15d" ::
				 : "rbx", "r12", "r13", "r14", "r15");
#else
	__asm__ volatile("mov x19, 0; mov x20, 0; mov x21, 0; mov x22, 0; mov x28, 0" ::
				 : "x19", "x20", "x21", "x22", "x28");
#endif
	function(argument);
	KEEP(argument);
}

#define KIND(name)                    \
	{                             \
#name, through_##name \
	}
static const struct {
	const char *name;
	frame_function *call;
} kinds[] = { KIND(sp),		 KIND(base1),
	      KIND(base2),	 KIND(base3),
	      KIND(base4),	 KIND(base5),
	      KIND(load),	 KIND(two_loads),
	      KIND(alloca),	 KIND(moved_register),
	      KIND(realigned),	 KIND(saving_all),
	      KIND(sum),
#ifdef __aarch64__
	      KIND(gap),	 KIND(long_gap),
	      KIND(longest_gap), KIND(signed),
	      KIND(record_only), KIND(long_record_only),
	      KIND(unknown)
#endif
};
enum {
	KIND_COUNT = sizeof(kinds) / sizeof(*kinds)
};

static NOINLINE void marked_site(size_t size)
{
	void *volatile block = malloc(size);
	free(block);
}

static size_t find_kind(const char *name)
{
	size_t kind = 0;
	while (strcmp(kinds[kind].name, name) != 0)
		CHECK(++kind < KIND_COUNT);
	return kind;
}

#ifdef __x86_64__
#include "tests/unwinding/instructions_x86_64.h"

static void allocate(void)
{
	marked_site(32);
}

static void descend(void *argument)
{
	if (argument)
		through_sp(descend, (char *)argument - 1);
	else
		printf("%ld\n", count_instructions(allocate));
}

static long above, below;

static void enter_named(void *argument)
{
	char **names = argument;
	if (above-- > 0)
		through_sp(enter_named, names);
	else if (*names)
		kinds[find_kind(*names)].call(enter_named, names + 1);
	else
		descend((void *)below);
}
#endif

static char **mixed_names;
static int mixed_count;

struct wandering {
	long calls_left;
	size_t depth;
	size_t size;
};

static void wander(void *argument)
{
	struct wandering *state = argument;
	state->depth++;
	while (state->calls_left > 0 && (size_t)rand() % 40 >= state->depth) {
		if (rand() % 2) {
			state->calls_left--;
			marked_site(state->size);
			continue;
		}
		const char *name = mixed_names[rand() % mixed_count];
		state->size += strlen(name) * state->depth;
		kinds[find_kind(name)].call(wander, state);
		state->size -= strlen(name) * state->depth;
	}
	state->depth--;
}

static void *mix(void *calls)
{
	struct wandering state = { (long)calls, 0, 0 };
	while (state.calls_left > 0)
		wander(&state);
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc >= 4);
#ifdef __x86_64__
	if (!strcmp(argv[1], "cost")) {
		above = atol(argv[2]);
		below = atol(argv[3]);
		enter_named(argv + 4);
		return 0;
	}
#endif
	mixed_names = argv + 4;
	mixed_count = argc - 4;
	pthread_t threads[16];
	int count = atoi(argv[2]);
	for (int i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], NULL, mix, (void *)atol(argv[3])) == 0);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}
