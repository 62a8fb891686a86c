/*
 * Allocates on stacks that are hard to unwind, each below a function that is named after the
 * scenario. Prints how many calls of marked_site it made.
 * usage: unusual_stacks SCENARIO [DEPTH]
 */
#include <alloca.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/tracing/programs/allocate.h"

enum {
	STACK_BYTES = 64 << 10
};

static long depth;

/* Between two inaccessible pages, so that an unwinder that strays crashes. */
static char *guarded_stack(void)
{
	long page = sysconf(_SC_PAGESIZE);
	char *all =
		mmap(NULL, STACK_BYTES + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(all != MAP_FAILED && mprotect(all + page, STACK_BYTES, PROT_READ | PROT_WRITE) == 0);
	return all + page;
}

static NOINLINE void handler(int unused)
{
	ALLOCATE();
}

static NOINLINE void signal_handler(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	for (int i = 0; i < ROUNDS; i++) {
		raise(SIGUSR1);
		ALLOCATE();
	}
}

static NOINLINE void alternate_stack(void)
{
	for (int i = 0; i < 3; i++) {
		stack_t stack = { .ss_sp = guarded_stack(), .ss_size = STACK_BYTES };
		CHECK(sigaltstack(&stack, NULL) == 0);
		signal_handler();
		CHECK(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0);
		CHECK(munmap(stack.ss_sp, STACK_BYTES) == 0);
		ALLOCATE();
	}
}

static ucontext_t scheduler, tasks[2];

static NOINLINE void coroutine(int self)
{
	for (;;) {
		ALLOCATE();
		swapcontext(&tasks[self], &scheduler);
	}
}

/* Each stack is unmapped while its coroutine is suspended, and its address is used again. */
static NOINLINE void coroutines(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < 2; i++) {
			getcontext(&tasks[i]);
			tasks[i].uc_stack =
				(stack_t){ .ss_sp = guarded_stack(), .ss_size = STACK_BYTES };
			makecontext(&tasks[i], (void (*)(void))coroutine, 1, i);
		}
		for (int i = 0; i < 6; i++)
			swapcontext(&scheduler, &tasks[i % 2]);
		long page = sysconf(_SC_PAGESIZE);
		for (int i = 0; i < 2; i++)
			munmap((char *)tasks[i].uc_stack.ss_sp - page, STACK_BYTES + 2 * page);
	}
}

static NOINLINE void realigned_frame(size_t extra)
{
	_Alignas(256) char aligned[256];
	KEEP(aligned);
	KEEP(alloca(extra));
	ALLOCATE();
}

static NOINLINE void realigned(void)
{
	for (size_t i = 0; i < ROUNDS; i++) {
		KEEP(alloca(48));
		realigned_frame(1 + i * 100 % 700);
	}
}

static NOINLINE void descend(long left)
{
	if (left > 1)
		descend(left - 1);
	else
		ALLOCATE();
	KEEP(&calls);
}

static NOINLINE void deep(void)
{
	for (int i = 0; i < ROUNDS; i++)
		descend(depth);
}

/*
 * These two put equal frames at equal addresses under different callers. An unwinder that reuses
 * its previous stack without checking the return addresses above gets them wrong.
 */
static NOINLINE void left_twin(void)
{
	descend(5);
	KEEP("left");
}

static NOINLINE void right_twin(void)
{
	descend(5);
	KEEP("right");
}

static NOINLINE void twins(void)
{
	for (int i = 0; i < 3 * ROUNDS; i++)
		(i % 3 ? left_twin : right_twin)();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(signal_handler), SCENARIO(alternate_stack),
		SCENARIO(coroutines),	  SCENARIO(realigned),
		SCENARIO(deep),		  SCENARIO(twins),
		{ NULL, NULL },
	};
	CHECK(argc > 1);
	depth = argc > 2 ? atol(argv[2]) : 0;
	find_scenario(scenarios, argv[1])->run();
	printf("%lu\n", calls);
	return 0;
}
