/*
 * The last stack that was sent through one ring, and room to unwind the next. An event carries only
 * the difference between the two. Frames are numbered by level, from 1 for the outermost.
 */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/shim/base/arch.h"
#include "preload/shim/base/system.h"
#include "preload/shim/unwind/general_cache.h"

enum {
	HT_KNOWN_PAGES = 64
};

struct ht_stack_bounds {
	uintptr_t low;
	size_t size; /* 0 if unknown. */
};

/* What the walk from one level outwards has taken from bp. */
struct ht_bp_needs {
	uintptr_t value; /* What the register must hold at this level; 0 if it does not matter. */
	size_t check_count; /* Of the saved values that outer frames need; see ht_stack_bp_checks().
			     */
};

/* A frame that has been walked, but is not in the cache yet. */
struct ht_walk_step {
	HT_PLACE_OF_CALL;
	uint64_t rule; /* A union ht_short_rule. */
};

struct ht_stack_cache {
	uint32_t depth;
	uint32_t levels_without_bp;    /* The frames up to this level have no bp_needs. */
	struct ht_stack_bounds bounds; /* The thread's own stack, where reads need no probing. */
	/* bounds.size, or 0 to make the next walk a full one. Any thread may clear it. */
	_Atomic uintptr_t fast_size;
	uintptr_t first_bp;  /* In the innermost frame of the walk in progress. */
	bool may_need_bp;    /* False if neither that walk nor the previous stack has used bp. */
	uint8_t rule_misses; /* For ht_short_rule_gives_way(). */
	char *side_stack;    /* For plain libunwind, as is the next member. */
	uint32_t unloads_seen;
	/* Pages outside `bounds` that were found readable; valid while the epoch is unchanged. */
	uintptr_t known_pages_epoch;
	uintptr_t known_pages[HT_KNOWN_PAGES];
	/* A group of padding frames, which pass every check, comes before level 1. */
	struct ht_cached_frame padded_frames[HT_CHECK_GROUP + HT_MAX_FRAMES + 1];
	struct ht_cached_frame padded_bp_checks[HT_CHECK_GROUP + HT_MAX_FRAMES + 1];
	struct ht_bp_needs bp_needs[HT_MAX_FRAMES + 1]; /* By level. */
	/* The walk in progress, innermost first. */
	union {
		struct ht_walk_step steps[HT_MAX_FRAMES + 1];
#if HT_HAS_FAST_WALK
		struct ht_general_step first_general_steps[HT_FIRST_FRAME_CAPACITY];
#endif
		uintptr_t addresses[4 * HT_MAX_FRAMES];
	};
#if HT_HAS_FAST_WALK
	struct ht_general_cache general;
#endif
};

/* Indexed by level. */
static HT_INLINE struct ht_cached_frame *ht_stack_frames(struct ht_stack_cache *stack)
{
	return stack->padded_frames + HT_CHECK_GROUP - 1;
}

/* Where values of bp are saved, and what they were. From index 1, outermost first. */
static HT_INLINE struct ht_cached_frame *ht_stack_bp_checks(struct ht_stack_cache *stack)
{
	return stack->padded_bp_checks + HT_CHECK_GROUP - 1;
}

/* Forgets the previous stack, so that the next is sent whole. */
void ht_stack_reset(struct ht_stack_cache *stack);
/* Resets it too. */
void ht_stack_set_bounds(struct ht_stack_cache *stack, struct ht_stack_bounds bounds);
/*
 * Caches the first `count` of stack->addresses, or only the inner end of a stack that is too deep.
 * Returns how many outermost frames are unchanged.
 */
uint32_t ht_stack_replace(struct ht_stack_cache *stack, size_t count);

bool ht_stack_can_read(struct ht_stack_cache *stack, uintptr_t address);
/* Call when any memory stops being readable. */
void ht_stacks_forget_pages(void);
