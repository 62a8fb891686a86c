/*
 * The inline walk, for usual frames on the thread's own stack. general_walk.h takes all others.
 *
 * One step. The rule for `ip` describes the frame of the function that `ip` returns into:
 *
 *     higher addresses
 *     |   the caller's frame   |
 *     +------------------------+ <-- CFA = sp + cfa_offset, or bp + cfa_offset
 *     |  the gap               | <-- the next `top`
 *     |  next return address   | <-- the next `slot`
 *     |  saved bp, if any      | <-- CFA - gap + bp_offset
 *     |  locals                |
 *     +------------------------+ <-- sp, when this function made its call
 *     |  the callee's gap      | <-- `top`
 *     |  return address `ip`   | <-- `slot`
 *
 * On x86-64 a call pushes its return address, so there is no gap, and `top` is `slot`. On arm64 the
 * callee saves it where it likes, and may sign it first.
 *
 * Reuse. Each frame of the thread's previous stack is cached with the address of its slot:
 *
 *     level   previous stack      this stack
 *       1     main                main           \  kept: not walked, only checked to
 *       2     parse               parse          /  hold the same return addresses
 *       3     read_token          build_node     \  added: walked by rules, from the
 *       4                         grow           /  hook outwards
 *
 * The walk stops at the first `top` and `ip` that the previous stack had too, if all the cached
 * slots above it still hold their return addresses. The same rules would then lead to the same
 * slots, so the result is exact. A rule that starts from bp also depends on bp's value, so those
 * values are checked as well (struct ht_bp_needs).
 */
#pragma once

#include <string.h>

#include "preload/shim/unwind/fast/general_walk.h"
#include "preload/shim/unwind/fast/rules.h"
#include "preload/shim/unwind/fast/short_rules.h"
#include "preload/shim/unwind/stack_cache.h"

/* Without an unwind table, bp is taken for a frame pointer only if it is this close to sp. */
enum {
	HT_LARGEST_GUESSED_FRAME = 16 << 10
};

/* The new stack is the `kept` outermost frames of the old, and then `added` of stack->steps. */
struct ht_walk {
	size_t kept;
	size_t added;
};

static HT_INLINE bool ht_is_same_address(uintptr_t one, uintptr_t other)
{
	return HT_HAS_LINK_REGISTER ? !ht_without_signature(one ^ other) : one == other;
}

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
			if (ht_unlikely(!ht_is_same_address(*frame[-back].slot, frame[-back].ip)))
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
 * The value of bp in the frame of `step`, whose slot must be set. Few walks need it, so it is not
 * tracked; the nearest callee that has saved it is looked for.
 */
static HT_INLINE uintptr_t ht_find_bp(const struct ht_stack_cache *stack,
				      const struct ht_walk_step *step)
{
	for (; step != stack->steps; step--) {
		intptr_t offset = ht_offsets_of(ht_rule_of_step(step - 1)).bp;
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
#define HT_NO_TOP UINTPTR_MAX

/* The `top` that follows a step whose rule starts from bp. */
static HT_INLINE uintptr_t ht_next_top_from_bp(struct ht_stack_cache *stack,
					       const struct ht_walk_step *step, bool is_guess)
{
	struct ht_frame_offsets offsets = ht_offsets_of(ht_rule_of_step(step));
	uintptr_t sp = (uintptr_t)(step->top + 1), bp = ht_find_bp(stack, step);
	uintptr_t cfa = bp + offsets.cfa;
	stack->may_need_bp = true;
	if (is_guess && (bp - sp > HT_LARGEST_GUESSED_FRAME || bp % sizeof(bp)))
		return HT_NO_TOP;
	return ht_likely(cfa > sp + offsets.gap) ? cfa - sizeof(cfa) : HT_NO_TOP;
}

/* With a link register, a frame pointer does not tell where its frame ends. */
static HT_INLINE bool ht_is_rule_for_inline_walk(union ht_rule rule)
{
	return rule.kind == HT_RULE_SP || rule.kind == HT_RULE_BP ||
	       (rule.kind == HT_RULE_GUESS && !HT_HAS_LINK_REGISTER);
}

/* The same for a rule of any kind, which the cache of short rules lacks. */
static HT_INLINE uintptr_t ht_next_top_by_rule(struct ht_stack_cache *stack,
					       const struct ht_walk_step *step, union ht_rule rule)
{
	if (rule.kind == HT_RULE_SP)
		return (uintptr_t)step->top + rule.cfa_offset;
	if (!ht_is_rule_for_inline_walk(rule) || !ht_offsets_fit(ht_rule_of_step(step), rule))
		return HT_NO_TOP;
	return ht_next_top_from_bp(stack, step, rule.kind == HT_RULE_GUESS);
}

/*
 * Walks outwards until the rest of the previous stack can be reused. Returns false at a rule that
 * is unknown or unusual, and outside the lowest fast_size bytes of the thread's own stack. It never
 * changes the previous stack; ht_push_steps() does.
 */
static HT_INLINE bool ht_walk_to_known_frame(struct ht_stack_cache *stack, ht_caller caller,
					     uintptr_t fast_size, struct ht_walk *walk)
{
	const uintptr_t *slot = ht_caller_slot(caller);
	const uintptr_t *top = (const uintptr_t *)ht_caller_sp(caller) - 1;
	if (ht_unlikely((uintptr_t)top - stack->bounds.low >= fast_size))
		return false;
	const uintptr_t last_top = stack->bounds.low + fast_size - sizeof(*top);
	struct ht_cached_frame *const frames = ht_stack_frames(stack), *old = frames + stack->depth;
	struct ht_walk_step *step = stack->steps;
	stack->first_bp = ht_caller_bp(caller);

	for (;;) {
		uintptr_t ip = ht_without_signature(*slot);
		/* Loaded early, so that a miss of the cache overlaps with a mispredicted branch. */
		union ht_short_rule rule = ht_short_rule_at(ip);
		step->slot = slot;
		step->top = top;
		/* Cached frames below this one have returned since. */
		while (old->top < top && old != frames)
			old--;
		if (old->ip == ip && ht_likely(old->top == top)) {
			struct ht_cached_frame *usable = ht_check_frames(stack, old, step);
			if (ht_likely(usable == old))
				break;
			old = usable;
		}

		/* One step, as in the picture. */
		step->rule = rule.bits;
		uintptr_t next, gap = ht_offsets_of(rule).gap;
		if (ht_likely(rule.key == ht_short_rule_key(ip, false))) {
			next = (uintptr_t)top + ht_offsets_of(rule).cfa;
		} else if (rule.key == ht_short_rule_key(ip, true)) {
			next = ht_next_top_from_bp(stack, step, false);
		} else {
			union ht_rule full = ht_rule_find(ht_rule_table(), ip);
			step->rule = ht_shorten_rule(full, ip).bits;
			if (ht_unlikely(full.kind == HT_RULE_OUTERMOST)) {
				old = frames;
				step++;
				break;
			}
			next = ht_next_top_by_rule(stack, step, full);
			gap = ht_rule_gap(full);
			if (ht_short_rule_gives_way(rule, &stack->rule_misses))
				ht_short_rules_put(full, ip);
		}
		if (ht_unlikely(next > last_top || ++step == stack->steps + HT_MAX_FRAMES))
			return false;
		top = (const uintptr_t *)next;
		slot = (const uintptr_t *)(next - gap);
	}

	*walk = (struct ht_walk){ (size_t)(old - frames), (size_t)(step - stack->steps) };
	return ht_likely(walk->kept + walk->added <= HT_MAX_FRAMES);
}

/* Goes inwards through the added frames, noting which rely on bp and where each value is saved. */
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
		struct ht_frame_offsets offsets = ht_offsets_of(rule);
		const struct ht_cached_frame *caller = ht_stack_frames(stack) + level;
		if (needs.value && offsets.bp) {
			uintptr_t saved_bp = (uintptr_t)(caller->slot + 1) + offsets.bp;
			ht_stack_bp_checks(stack)[++needs.check_count] =
				(struct ht_cached_frame){ .slot = (const uintptr_t *)saved_bp,
							  .ip = needs.value };
			needs.value = 0;
		}
		if (ht_short_rule_is_from_bp(rule))
			needs.value = (uintptr_t)(caller->top + 1) - offsets.cfa;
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
	/* The innermost kept frame may have called another function, with a gap of another size. */
	if (HT_HAS_LINK_REGISTER && walk.kept)
		frame->slot = stack->steps[walk.added].slot;
	for (const struct ht_walk_step *step = stack->steps + walk.added; step-- != stack->steps;) {
		uintptr_t ip = ht_without_signature(*step->slot);
		*++frame = (struct ht_cached_frame){ .slot = step->slot, .ip = ip };
		if (HT_HAS_LINK_REGISTER)
			frame->top = step->top;
		if (addresses)
			*addresses++ = ip;
	}
	stack->depth = (uint32_t)(walk.kept + walk.added);
	if (ht_unlikely(stack->may_need_bp))
		ht_push_bp_needs(stack, walk);
}
