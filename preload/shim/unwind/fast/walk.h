/*
 * The inline walk, for usual frames on the thread's own stack. general_walk.h takes all others.
 *
 * One step. The rule for `ip` describes the frame of the function that `ip` returns into:
 *
 *     higher addresses
 *     |   the caller's frame   |
 *     +------------------------+ <-- CFA = rsp + cfa_offset, or rbp + cfa_offset
 *     |  next return address   | <-- the next `slot`
 *     |  saved rbp, if any     | <-- CFA + bp_offset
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
 * values are checked as well (struct ht_bp_needs).
 */
#pragma once

#include <string.h>

#include "preload/shim/unwind/stack_cache.h"
#include "preload/shim/unwind/fast/general_walk.h"
#include "preload/shim/unwind/fast/rules.h"
#include "preload/shim/unwind/fast/short_rules.h"

/* Without an unwind table, rbp is taken for a frame pointer only if it is this close to rsp. */
enum {
	HT_LARGEST_GUESSED_FRAME = 16 << 10
};

/* The new stack is the `kept` outermost frames of the old, and then `added` of stack->steps. */
struct ht_walk {
	size_t kept;
	size_t added;
};

/* The innermost frame, from `frame` outwards, whose slot has changed; NULL if there is none. */
static HT_INLINE struct ht_cached_frame *ht_find_stale_frame(struct ht_cached_frame *frame,
							     const struct ht_cached_frame *beyond)
{
	/* No load depends on another, so the processor overlaps them, as it cannot in a walk. */
	for (; frame > beyond; frame -= 2 * HT_CHECK_GROUP) {
#pragma GCC unroll 8
		for (int back = 0; back < 2 * HT_CHECK_GROUP; back++) {
			if (back == HT_CHECK_GROUP && frame - back <= beyond)
				return NULL;
			if (ht_unlikely(*frame[-back].slot != frame[-back].ip))
				return frame - back;
		}
	}
	return NULL;
}

static HT_INLINE union ht_short_rule ht_rule_of_step(const struct ht_walk_step *step)
{
	return (union ht_short_rule){ .bits = step->rule };
}

/*
 * The value of rbp in the frame of `step`, whose slot must be set. Few walks need it, so it is not
 * tracked; the nearest callee that has saved it is looked for.
 */
static HT_INLINE uintptr_t ht_find_bp(const struct ht_stack_cache *stack,
				      const struct ht_walk_step *step)
{
	for (; step != stack->steps; step--) {
		int8_t offset = ht_rule_of_step(step - 1).bp_offset;
		if (offset)
			return *(const uintptr_t *)((uintptr_t)(step->slot + 1) + offset);
	}
	return stack->first_bp;
}

/*
 * Checks all that the frames from `frame` outwards were unwound with, for a walk that has come to
 * it at `step`. Returns it if nothing has changed, or else the next one that may be reusable.
 */
static HT_INLINE struct ht_cached_frame *ht_check_frames(struct ht_stack_cache *stack,
							 struct ht_cached_frame *frame,
							 const struct ht_walk_step *step)
{
	struct ht_cached_frame *const frames = ht_stack_frames(stack);
	struct ht_cached_frame *stale = ht_find_stale_frame(frame - 1, frames);
	if (ht_unlikely(stale))
		return stale - 1;
	size_t level = (size_t)(frame - frames);
	if (ht_likely(level <= stack->levels_without_bp))
		return frame;
	const struct ht_bp_needs *needs = &stack->bp_needs[level];
	if (needs->value && ht_unlikely(needs->value != ht_find_bp(stack, step)))
		return frame - 1;
	struct ht_cached_frame *const checks = ht_stack_bp_checks(stack);
	stale = ht_find_stale_frame(checks + needs->check_count, checks);
	if (ht_likely(!stale))
		return frame;
	while (level > stack->levels_without_bp &&
	       checks + stack->bp_needs[level].check_count >= stale)
		level--;
	return frames + level;
}

/* What the next two give if the walk cannot go on. It lies above every stack. */
#define HT_NO_SLOT UINTPTR_MAX

/* The slot that follows a step whose rule starts from rbp. */
static HT_INLINE uintptr_t ht_next_slot_from_bp(struct ht_stack_cache *stack,
						const struct ht_walk_step *step, bool is_guess)
{
	uintptr_t sp = (uintptr_t)(step->slot + 1), bp = ht_find_bp(stack, step);
	uintptr_t cfa = bp + ht_rule_of_step(step).cfa_offset;
	stack->may_need_bp = true;
	if (is_guess && (bp - sp > HT_LARGEST_GUESSED_FRAME || bp % sizeof(bp)))
		return HT_NO_SLOT;
	return ht_likely(cfa > sp) ? cfa - sizeof(cfa) : HT_NO_SLOT;
}

/* The same for a rule of any kind, which the cache of short rules lacks. */
static HT_INLINE uintptr_t ht_next_slot_by_rule(struct ht_stack_cache *stack,
						const struct ht_walk_step *step, union ht_rule rule)
{
	if (rule.kind == HT_RULE_SP)
		return (uintptr_t)step->slot + rule.cfa_offset;
	if ((rule.kind != HT_RULE_BP && rule.kind != HT_RULE_GUESS) ||
	    rule.cfa_offset != ht_rule_of_step(step).cfa_offset)
		return HT_NO_SLOT;
	return ht_next_slot_from_bp(stack, step, rule.kind == HT_RULE_GUESS);
}

/*
 * Walks outwards until the rest of the previous stack can be reused. Returns false at a rule that
 * is unknown or unusual, and outside the lowest fast_size bytes of the thread's own stack. It never
 * changes the previous stack; ht_push_steps() does.
 */
static HT_INLINE bool ht_walk_to_known_frame(struct ht_stack_cache *stack, ht_caller caller,
					     uintptr_t fast_size, struct ht_walk *walk)
{
	const uintptr_t *slot = caller.frame + 1;
	if (ht_unlikely((uintptr_t)slot - stack->bounds.low >= fast_size))
		return false;
	const uintptr_t last_slot = stack->bounds.low + fast_size - sizeof(*slot);
	struct ht_cached_frame *const frames = ht_stack_frames(stack), *old = frames + stack->depth;
	struct ht_walk_step *step = stack->steps;
	stack->first_bp = ht_caller_bp(caller);

	for (;;) {
		uintptr_t ip = *slot;
		/* Loaded early, so that a miss of the cache overlaps with a mispredicted branch. */
		union ht_short_rule rule = ht_short_rule_at(ip);
		step->slot = slot;
		/* Cached frames below this slot have returned since. */
		while (old->slot < slot && old != frames)
			old--;
		if (old->ip == ip && ht_likely(old->slot == slot)) {
			struct ht_cached_frame *usable = ht_check_frames(stack, old, step);
			if (ht_likely(usable == old))
				break;
			old = usable;
		}

		/* One step, as in the picture. */
		step->rule = rule.bits;
		uintptr_t next;
		if (ht_likely(rule.key == ht_short_rule_key(ip, false))) {
			next = (uintptr_t)slot + rule.cfa_offset;
		} else if (rule.key == ht_short_rule_key(ip, true)) {
			next = ht_next_slot_from_bp(stack, step, false);
		} else {
			union ht_rule full = ht_rule_find(ht_rule_table(), ip);
			step->rule = ht_shorten_rule(full, ip).bits;
			if (ht_unlikely(full.kind == HT_RULE_OUTERMOST)) {
				old = frames;
				step++;
				break;
			}
			next = ht_next_slot_by_rule(stack, step, full);
			if (ht_short_rule_gives_way(rule, &stack->rule_misses))
				ht_short_rules_put(full, ip);
		}
		if (ht_unlikely(next > last_slot || ++step == stack->steps + HT_MAX_FRAMES))
			return false;
		slot = (const uintptr_t *)next;
	}

	*walk = (struct ht_walk){ (size_t)(old - frames), (size_t)(step - stack->steps) };
	return ht_likely(walk->kept + walk->added <= HT_MAX_FRAMES);
}

/* Goes inwards through the added frames, noting which rely on rbp and where each value is saved. */
static HT_INLINE void ht_push_bp_needs(struct ht_stack_cache *stack, struct ht_walk walk)
{
	struct ht_bp_needs needs = { 0 };
	if (walk.kept > stack->levels_without_bp) {
		needs = stack->bp_needs[walk.kept];
	} else {
		stack->levels_without_bp = (uint32_t)walk.kept;
		/* Only now, so that the page stays untouched in a thread that never needs it. */
		memcpy(stack->padded_bp_checks, stack->padded_frames,
		       HT_CHECK_GROUP * sizeof(*stack->padded_frames));
	}
	size_t level = walk.kept;
	for (const struct ht_walk_step *step = stack->steps + walk.added; step-- != stack->steps;) {
		union ht_short_rule rule = ht_rule_of_step(step);
		uintptr_t cfa = (uintptr_t)(ht_stack_frames(stack)[level].slot + 1);
		if (needs.value && rule.bp_offset) {
			ht_stack_bp_checks(stack)[++needs.check_count] =
				(struct ht_cached_frame){ (const uintptr_t *)(cfa + rule.bp_offset),
							  needs.value };
			needs.value = 0;
		}
		if (ht_short_rule_is_from_bp(rule))
			needs.value = cfa - rule.cfa_offset;
		stack->bp_needs[++level] = needs;
	}
	stack->may_need_bp = needs.value || needs.check_count;
	if (!stack->may_need_bp)
		stack->levels_without_bp = HT_MAX_FRAMES;
}

/* Makes the walked stack the previous one. Stores the new addresses too, unless that is NULL. */
static HT_INLINE void ht_push_steps(struct ht_stack_cache *stack, struct ht_walk walk,
				    uint64_t *addresses)
{
	struct ht_cached_frame *frame = ht_stack_frames(stack) + walk.kept;
	for (const struct ht_walk_step *step = stack->steps + walk.added; step-- != stack->steps;) {
		uintptr_t ip = *step->slot;
		*++frame = (struct ht_cached_frame){ step->slot, ip };
		if (addresses)
			*addresses++ = ip;
	}
	stack->depth = (uint32_t)(walk.kept + walk.added);
	if (ht_unlikely(stack->may_need_bp))
		ht_push_bp_needs(stack, walk);
}
