/*
 * The inline walk, for usual frames on the thread's own stack. general_walk.h takes all others.
 *
 * One step. The rule for `ip` describes the frame of the function that `ip` returns into:
 *
 *     higher addresses
 *     |   the caller's frame   |
 *     +------------------------+ <-- CFA = rsp + cfa_offset, or rbp + cfa_offset
 *     |  next return address   | <-- the next `slot`
 *     |  saved rbp, if any     | <-- the next `bp_slot` = CFA + bp_offset
 *     |  locals                |
 *     +------------------------+ <-- rsp, when this function made its call
 *     |  return address `ip`   | <-- `slot`
 *     |   the callee's frame   |
 *
 * Reuse. Each frame of the thread's previous stack is cached with the address of its slot:
 *
 *     level   previous stack      this stack
 *       1     main                main           \  kept: not walked, only checked to
 *       2     parse               parse          /  hold the same return addresses
 *       3     read_token          build_node     \  added: walked by rules, from the
 *       4                         grow           /  hook outwards
 *
 * The walk stops at the first slot that the previous stack had too, if that slot and all the cached
 * ones above it still hold their return addresses. The same rules would then lead to the same
 * slots, so the result is exact. A rule that starts from rbp also depends on rbp's value, so those
 * values are checked as well (struct ht_bp_use).
 */
#pragma once

#include "preload/shim/unwind/stack_cache.h"
#include "preload/shim/unwind/x86_64/general_walk.h"
#include "preload/shim/unwind/x86_64/rules.h"

/* Without an unwind table, rbp is taken for a frame pointer only if it is this close to rsp. */
enum {
	HT_LARGEST_GUESSED_FRAME = 16 << 10
};

/* The new stack is the `kept` outermost frames of the old, and then `added` of stack->steps. */
struct ht_walk {
	uint32_t kept;
	uint32_t added;
	struct ht_bp_use *bp_use; /* The innermost one that the kept frames use. */
	bool adds_bp_uses;
};

/* The innermost frame, from `frame` outwards, whose slot has changed; NULL if there is none. */
static HT_INLINE struct ht_cached_frame *ht_find_stale_frame(struct ht_cached_frame *frame,
							     const struct ht_cached_frame *beyond)
{
	/* No load depends on another, so the processor overlaps them, as it cannot in a walk. */
	for (; frame > beyond; frame -= HT_CHECK_GROUP) {
#pragma GCC unroll 4
		for (int back = 0; back < HT_CHECK_GROUP; back++)
			if (ht_unlikely(*frame[-back].slot != frame[-back].ip))
				return frame - back;
	}
	return NULL;
}

/*
 * Checks each value of rbp that the frames from `level` outwards were unwound with. bp_slot holds
 * the one that is current at `level`. Returns `level` if none has changed, or else the next level
 * that may be reusable.
 */
static HT_INLINE uint32_t ht_check_bp_uses(const struct ht_stack_cache *stack,
					   struct ht_bp_use **innermost, uint32_t level,
					   const uintptr_t *bp_slot)
{
	while ((*innermost)->first_level > level)
		--*innermost;
	const struct ht_bp_use *use = *innermost;
	if (use->last_level >= level) {
		if (*bp_slot != use->value)
			return level - 1;
		use--;
	}
	for (; use != stack->bp_uses; use--)
		if (ht_unlikely(*use->slot != use->value))
			return use->last_level;
	return level;
}

/*
 * Walks outwards until the rest of the previous stack can be reused. Returns false at a rule that
 * is unknown or unusual, and outside the lowest fast_size bytes of the thread's own stack. It never
 * changes the previous stack; ht_push_steps() does.
 */
static HT_INLINE bool ht_walk_to_known_frame(struct ht_stack_cache *stack, ht_caller caller,
					     uintptr_t fast_size, struct ht_walk *walk)
{
	const uintptr_t *bp_slot = caller.saved_bp, *slot = caller.frame + 1;
	if (ht_unlikely((uintptr_t)slot - stack->bounds.low >= fast_size))
		return false;
	const uintptr_t *const last_slot = (const uintptr_t *)(stack->bounds.low + fast_size) - 1;
	const struct ht_rule_table table = ht_rule_table();
	struct ht_cached_frame *const frames = ht_stack_frames(stack), *old = frames + stack->depth;
	struct ht_walk_step *step = stack->steps;
	walk->bp_use = stack->bp_uses + stack->bp_use_count;
	walk->adds_bp_uses = false;

	for (;;) {
		/* Cached frames below this slot have returned since. */
		while (old->slot < slot && old != frames)
			old--;
		if (old->slot == slot) {
			struct ht_cached_frame *stale = ht_find_stale_frame(old, frames);
			if (stale) {
				old = stale - 1;
			} else {
				uint32_t level = (uint32_t)(old - frames);
				uint32_t usable =
					ht_check_bp_uses(stack, &walk->bp_use, level, bp_slot);
				if (usable == level)
					break;
				old = frames + usable;
			}
		}

		/* One step, as in the picture. */
		uintptr_t ip = *slot;
		union ht_rule rule = ht_rule_find(table, ip);
		*step++ = (struct ht_walk_step){ { slot, ip }, bp_slot, rule.bits };
		uintptr_t from = (uintptr_t)(slot + 1);
		if (rule.kind != HT_RULE_SP) {
			if (ht_unlikely(rule.kind == HT_RULE_OUTERMOST)) {
				old = frames;
				walk->bp_use = stack->bp_uses;
				break;
			}
			uintptr_t sp = from;
			from = *bp_slot;
			walk->adds_bp_uses = true;
			if (ht_unlikely(rule.kind != HT_RULE_BP) &&
			    (rule.kind != HT_RULE_GUESS || from - sp > HT_LARGEST_GUESSED_FRAME ||
			     from % sizeof(from)))
				return false;
			if (ht_unlikely(from + rule.cfa_offset <= sp))
				return false;
		}
		uintptr_t cfa = from + rule.cfa_offset;
		slot = (const uintptr_t *)cfa - 1;
		bp_slot = rule.bp_offset ? (const uintptr_t *)(cfa + rule.bp_offset) : bp_slot;
		if (ht_unlikely(slot > last_slot || step == stack->steps + HT_MAX_FRAMES))
			return false;
	}

	walk->kept = (uint32_t)(old - frames);
	walk->added = (uint32_t)(step - stack->steps);
	return ht_likely(walk->kept + walk->added <= HT_MAX_FRAMES);
}

/* Goes inwards through the added frames, noting which rely on rbp and where each value is saved. */
static HT_INLINE void ht_push_bp_uses(struct ht_stack_cache *stack, struct ht_walk walk)
{
	struct ht_bp_use *use = walk.bp_use;
	uint32_t level = walk.kept;
	bool is_in_register = use != stack->bp_uses && use->last_level >= level;
	for (const struct ht_walk_step *step = stack->steps + walk.added;
	     step-- != stack->steps && (is_in_register || walk.adds_bp_uses); level++) {
		union ht_rule rule = { .bits = step->rule };
		if (is_in_register && rule.bp_offset) {
			uintptr_t cfa = (uintptr_t)(ht_stack_frames(stack)[level].slot + 1);
			use->slot = (const uintptr_t *)(cfa + rule.bp_offset);
			use->last_level = level;
			is_in_register = false;
		}
		if (rule.kind == HT_RULE_BP || rule.kind == HT_RULE_GUESS) {
			*++use = (struct ht_bp_use){ .value = *step->bp_slot,
						     .first_level = level + 1 };
			is_in_register = true;
		}
	}
	if (is_in_register)
		use->last_level = HT_STILL_IN_REGISTER;
	stack->bp_use_count = (uint32_t)(use - stack->bp_uses);
}

/* Makes the walked stack the previous one. Stores the new addresses too, unless that is NULL. */
static HT_INLINE void ht_push_steps(struct ht_stack_cache *stack, struct ht_walk walk,
				    uint64_t *addresses)
{
	struct ht_cached_frame *frame = ht_stack_frames(stack) + walk.kept;
	for (const struct ht_walk_step *step = stack->steps + walk.added; step-- != stack->steps;) {
		*++frame = step->frame;
		if (addresses)
			*addresses++ = step->frame.ip;
	}
	stack->depth = walk.kept + walk.added;
	ht_push_bp_uses(stack, walk);
}
