/*
 * For programs that allocate below functions whose names a test then seeks in the recorded stacks.
 */
#pragma once

#define MARKED_SIZE 777
#include "tests/lib/check.h"

enum {
	ROUNDS = 20
};

/* The barrier keeps the caller's frame on the stack: the last call is no tail call. */
#define ALLOCATE() (free(marked_site()), ({ KEEP(&calls); }))
