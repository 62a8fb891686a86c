#include "preload/shim/unwind/deep_stacks.h"

#include "preload/protocol/protocol.h"

enum {
	MOST_KEPT = 128,
	/* A frame is recursive if its return address comes again within this many frames. */
	LONGEST_CYCLE = 512,
	/* Fewer recursive frames in a row may be a helper that the recursion happens to use too. */
	RECURSIVE_RUN = 6,
	/* How many frames of the recursion are kept. Each multiplies the number of stacks. */
	INNER_RECURSIVE = 2,
	OUTER_RECURSIVE = 1
};

_Static_assert(MOST_KEPT + LONGEST_CYCLE <= HT_MAX_FRAMES, "the search must stay on the stack");

static bool is_recursive(const uintptr_t *frame, ptrdiff_t stride)
{
#pragma GCC unroll 4
	for (ptrdiff_t distance = 1; distance <= LONGEST_CYCLE; distance++)
		if (frame[distance * stride] == *frame)
			return true;
	return false;
}

static size_t frames_before_recursion(const uintptr_t *frame, ptrdiff_t stride)
{
	size_t count = 0, run = 0;
	for (; count < MOST_KEPT && run < RECURSIVE_RUN; count++, frame += stride)
		run = is_recursive(frame, stride) ? run + 1 : 0;
	return count - run;
}

size_t ht_deep_stack_inner_frames(const uintptr_t *end, ptrdiff_t stride)
{
	return frames_before_recursion(end, stride) + INNER_RECURSIVE;
}

size_t ht_deep_stack_outer_frames(const uintptr_t *end, ptrdiff_t stride)
{
	return frames_before_recursion(end, stride) + OUTER_RECURSIVE;
}
