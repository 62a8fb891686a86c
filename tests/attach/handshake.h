/*
 * For programs that get into a state that attaching could upset. Each prints "r" when it is in that
 * state, and "ok" if it came through. The test paces it with letters on standard input.
 */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/prctl.h>

#include "tests/lib/check.h"

static atomic_bool is_set;

static inline void say(char letter)
{
	CHECK(write(STDOUT_FILENO, &letter, 1) == 1);
}

/* Returns 0 at the end of the input. */
static inline char hear(void)
{
	char letter = 0;
	CHECK(read(STDIN_FILENO, &letter, 1) >= 0);
	return letter;
}

static inline void echo_to_end(void)
{
	for (char letter = 'r'; letter; letter = hear())
		say(letter);
}

static inline void await_set(void)
{
	while (!is_set)
		sched_yield();
}

static inline void set(int number)
{
	is_set = number;
}

static inline int run_attachable(void (*action)(void))
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	action();
	puts("ok");
	return 0;
}
