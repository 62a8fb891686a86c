#include "preload/shim/unwind/stack_cache.h"

#include "preload/shim/unwind/deep_stacks.h"

enum {
	PROBED_PAGE_SHIFT = 12
};

static _Atomic uintptr_t pages_epoch;

void ht_stack_reset(struct ht_stack_cache *stack)
{
	stack->depth = 0;
	stack->levels_without_bp = HT_MAX_FRAMES;
#if HT_HAS_FAST_WALK
	stack->general.depth = stack->general.sent = stack->general.stays_for = 0;
#endif
	for (size_t i = 0; i < HT_CHECK_GROUP; i++)
		stack->padded_frames[i] =
			(struct ht_cached_frame){ .slot = &stack->padded_frames[i].ip };
}

void ht_stack_set_bounds(struct ht_stack_cache *stack, struct ht_stack_bounds bounds)
{
	stack->bounds = bounds;
	atomic_store_explicit(&stack->fast_size, 0, memory_order_relaxed);
	ht_stack_reset(stack);
}

void ht_stacks_forget_pages(void)
{
	atomic_fetch_add_explicit(&pages_epoch, 1, memory_order_relaxed);
}

bool ht_stack_can_read(struct ht_stack_cache *stack, uintptr_t address)
{
	if (address % sizeof(uintptr_t))
		return false;
	uintptr_t epoch = atomic_load_explicit(&pages_epoch, memory_order_relaxed);
	if (ht_unlikely(stack->known_pages_epoch != epoch)) {
		stack->known_pages_epoch = epoch;
		for (size_t i = 0; i < HT_KNOWN_PAGES; i++)
			stack->known_pages[i] = 0;
	}
	uintptr_t page = address >> PROBED_PAGE_SHIFT;
	uintptr_t *known = &stack->known_pages[(page ^ page >> 6) % HT_KNOWN_PAGES];
	if (*known == page)
		return page != 0;
	if (!ht_is_readable(address))
		return false;
	*known = page;
	return true;
}

uint32_t ht_stack_replace(struct ht_stack_cache *stack, size_t count)
{
	bool is_cut = stack->addresses[count - 1] <= HT_MARKER_COUNT;
	if (count - is_cut > HT_MAX_FRAMES) {
		count = ht_deep_stack_inner_frames(stack->addresses, 1);
		stack->addresses[count++] = ht_marker_frame(HT_CUT_TOO_DEEP);
	}
	struct ht_cached_frame *frames = ht_stack_frames(stack);
	uint32_t kept = 0;
	while (kept < count && kept < stack->depth &&
	       frames[kept + 1].ip == stack->addresses[count - 1 - kept])
		kept++;
	for (size_t level = 1; level <= count; level++)
		frames[level] = (struct ht_cached_frame){ .ip = stack->addresses[count - level] };
	stack->depth = (uint32_t)count;
	return kept;
}
