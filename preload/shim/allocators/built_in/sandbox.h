/*
 * Runs functions of the program with guessed arguments, where they can do no harm. Any of them may
 * be the wrong guess, even main. They run in copies of the process that have no descriptors and no
 * shared memory, and whose only real system calls are those for private memory and the clock.
 */
#pragma once

#include <stdbool.h>

/* Call in a disposable child, to make it the parent of such copies. `kept` stays mapped in it. */
bool ht_sandbox_prepare(const void *kept);

enum {
	HT_SANDBOX_FAILED = -1
};

/*
 * Runs test() in a fresh copy, and returns its result, which must be below 100. It gives 0 if the
 * copy crashed or ran too long, and HT_SANDBOX_FAILED if no copy could be made and confined.
 */
int ht_sandbox_run(int (*test)(const void *argument), const void *argument);

/* For a test: calls attempt(), and returns false if that crashes, exits or would block. */
bool ht_sandbox_attempt(bool (*attempt)(const void *argument), const void *argument);
