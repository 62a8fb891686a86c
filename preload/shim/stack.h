/*
 * A lane's previous stack. Capturing the next one leaves it here, and says how many of the
 * outermost frames are unchanged.
 */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/shim/arch.h"
#include "preload/shim/system.h"

enum {
	HT_CHECK_GROUP = 4,
	HT_KNOWN_PAGES = 64
};

struct ht_frame {
	const uintptr_t
		*slot; /* Where the return address is; NULL if the frame may not be reused. */
	uintptr_t ip;
};

/*
 * A value of rbp that the frame at first_level was unwound with. The frames up to last_level left
 * it in the register, and the next one saved it in `slot`.
 */
struct ht_base {
	const uintptr_t *slot;
	uintptr_t value;
	uint32_t first_level;
	uint32_t last_level; /* HT_STILL_IN_REGISTER if no frame has saved it. */
};

#define HT_STILL_IN_REGISTER UINT32_MAX

struct ht_step {
	struct ht_frame frame;
	const uintptr_t *bp_slot; /* Where its rbp is saved. */
	uint64_t rule;
};

struct ht_stack {
	uint32_t depth;
	uint32_t base_count;
	/* The thread's own stack, where reads need no probing. Unknown if the size is 0. */
	uintptr_t home_low;
	uintptr_t home_size;
	/* home_size, or 0 to send the next capture down the general path. Any thread may clear it.
	 */
	_Atomic uintptr_t fast_size;
	char *side_stack;
	uint32_t unloads_seen;
	uintptr_t known_pages_epoch;
	uintptr_t known_pages[HT_KNOWN_PAGES];
	/* The outermost frame, at level 1, follows a group of padding that passes every check. */
	struct ht_frame padded_frames[HT_CHECK_GROUP + HT_MAX_FRAMES + 1];
	struct ht_base bases[HT_MAX_FRAMES + 1]; /* From 1, outermost first. */
	union {
		struct ht_step steps[HT_MAX_FRAMES + 1];
		uintptr_t addresses[4 * HT_MAX_FRAMES]; /* Innermost first. */
	};
};

/* Indexed by level. */
static HT_INLINE struct ht_frame *ht_stack_frames(struct ht_stack *stack)
{
	return stack->padded_frames + HT_CHECK_GROUP - 1;
}

/* Call within the shim's scope, after the C library's start. Returns NULL, or what went wrong. */
const char *ht_unwinding_init(void);

/* Forgets the previous stack. */
void ht_stack_reset(struct ht_stack *stack);
void ht_stack_set_home(struct ht_stack *stack, uintptr_t low, size_t size);

/* Captures any stack in any mode. Returns how many frames were kept. */
uint32_t ht_stack_capture(struct ht_stack *stack, ht_caller caller);

/* Call when memory stops being readable. */
void ht_stacks_forget_pages(void);
bool ht_stack_can_read(struct ht_stack *stack, uintptr_t address);
