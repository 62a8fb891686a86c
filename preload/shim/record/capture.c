#include "preload/shim/record/capture.h"

#include "preload/shim/base/message.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/transport/channel.h"
#include "preload/shim/unwind/modules.h"
#include "preload/shim/unwind/plain_unwind.h"

#if HT_HAS_FAST_WALK
#include "preload/shim/unwind/fast/walk.h"
#endif

static _Atomic bool is_ready;

const char *ht_capture_init(void)
{
	const char *error = NULL;
#if HT_HAS_FAST_WALK
	if (ht_settings.unwind != HT_UNWIND_PLAIN)
		error = ht_rules_init();
	if (ht_settings.unwind != HT_UNWIND_PLAIN && !error && !ht_rules_are_usable()) {
		ht_say("this system's libunwind does not fit the one that heaptrace was built "
		       "with, "
		       "so tracing will be much slower (build heaptrace on this system)");
		ht_settings.unwind = HT_UNWIND_PLAIN;
	}
#endif
	if (!error && ht_settings.unwind != HT_UNWIND_FAST)
		error = ht_plain_unwind_init(HT_HAS_LINK_REGISTER &&
					     ht_settings.unwind == HT_UNWIND_VERIFY);
	is_ready = !error;
	return error;
}

void ht_capture_forget_module(const struct ht_code *code, bool loaded)
{
	/* After a load too, since generated code may have been at those addresses. */
#if HT_HAS_FAST_WALK
	if (ht_modules_was_unwound(code))
		ht_rules_forget(code->start, code->end);
#else
	(void)code;
#endif
	ht_stacks_forget_pages();
	if (!loaded)
		ht_plain_unwind_note_unload();
}

#if HT_HAS_FAST_WALK
static bool equals_plain_stack(struct ht_stack_cache *stack, ht_caller caller)
{
	size_t count = ht_plain_unwind(stack, caller);
	const struct ht_cached_frame *frames = ht_stack_frames(stack);
	for (size_t i = 0; i < stack->depth; i++) {
		uintptr_t ip = frames[stack->depth - i].ip;
		if (ip == ht_marker_frame(HT_GAP_TOO_DEEP) ||
		    ip == ht_marker_frame(HT_CUT_TOO_DEEP))
			return count > HT_MAX_FRAMES;
		if (ip <= HT_MARKER_COUNT)
			return true;
		/* On arm64 the other walk ends where we follow a frame pointer. */
		if (i == count)
			return HT_HAS_LINK_REGISTER &&
			       ht_rule_for(stack->addresses[i - 1]).kind == HT_RULE_GUESS;
		/* Our walk adds 1 to an address at which a signal arrived. */
		if (ip - stack->addresses[i] > 1)
			return false;
	}
	return count == stack->depth;
}

/* Out of line, so that a call which goes straight to the general walk saves no registers. */
static __attribute__((noinline)) uint32_t capture_by_rules(struct ht_stack_cache *stack,
							   ht_caller caller, uintptr_t fast_size)
{
	struct ht_walk walk;
	if (!ht_walk_to_known_frame(stack, caller, fast_size, &walk))
		return ht_general_walk(stack, caller);
	ht_push_steps(stack, walk, NULL);
	return (uint32_t)walk.kept;
}

static __attribute__((noinline)) uint32_t capture_and_verify(struct ht_stack_cache *stack,
							     ht_caller caller)
{
	/* fast_size stays 0 in this mode, to keep every call off the inline path. */
	bool may_reuse = !ht_plain_unwind_saw_unload(stack) && !stack->general.stays_for;
	uint32_t kept = capture_by_rules(stack, caller, may_reuse ? stack->bounds.size : 0);
	if (!ht_plain_unwind_is_safe(stack, caller))
		return kept;
	atomic_fetch_add(&ht_control->stacks_compared, 1);
	if (!equals_plain_stack(stack, caller))
		atomic_fetch_add(&ht_control->stacks_differing, 1);
	return kept;
}
#endif

uint32_t ht_capture_stack(struct ht_stack_cache *stack, ht_caller caller)
{
	if (!is_ready) {
		stack->addresses[0] = ht_caller_ip(caller);
		stack->addresses[1] = ht_marker_frame(HT_CUT_TOO_EARLY);
		return ht_stack_replace(stack, 2);
	}
#if HT_HAS_FAST_WALK
	if (ht_settings.unwind == HT_UNWIND_VERIFY)
		return capture_and_verify(stack, caller);
	if (ht_settings.unwind == HT_UNWIND_FAST) {
		if (stack->general.stays_for)
			return ht_general_walk(stack, caller);
		uintptr_t size = atomic_load_explicit(&stack->fast_size, memory_order_relaxed);
		/* This walk is a full one, and the next may reuse it. */
		if (!size)
			atomic_store_explicit(&stack->fast_size, stack->bounds.size,
					      memory_order_relaxed);
		return capture_by_rules(stack, caller, size);
	}
#endif
	return ht_stack_replace(stack, ht_plain_unwind(stack, caller));
}
