/* A wrapper holds no state across the real call, so exceptions and new_handlers may pass by. */
#include "preload/shim/allocators/entry_points.h"

#include "preload/shim/allocators/muting.h"
#include "preload/shim/allocators/sizes.h"
#include "preload/shim/record/record.h"

#define NO_BLOCK SIZE_MAX /* As a size: the result is not a new block. */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define ARGUMENTS a, b, c, d, e, f
#define OUT_OF_LINE __attribute__((noinline))

ht_entry_function *ht_usable_size, *ht_visit_heap;

static size_t wide_text_size(uintptr_t block)
{
	const uint16_t *end = (const uint16_t *)block;
	while (*end++)
		;
	return (uintptr_t)end - block;
}

static OUT_OF_LINE void allocated(uintptr_t block, size_t size, ht_caller caller)
{
	if (size != NO_BLOCK && !ht_is_muted())
		ht_on_alloc((const void *)block, size, caller);
}

static OUT_OF_LINE void released(uintptr_t block)
{
	if (!ht_is_muted())
		ht_on_release((const void *)block);
}

static OUT_OF_LINE struct ht_resize before_resize(uintptr_t old)
{
	return ht_before_resize(ht_is_muted() ? NULL : (const void *)old);
}

/* With no block, a size of 0 means that the old one is gone. */
static OUT_OF_LINE void after_resize(struct ht_resize resize, uintptr_t block, size_t size,
				     ht_caller caller)
{
	if (!ht_is_muted())
		ht_after_resize(resize, (const void *)block, size, caller);
}

static HT_INLINE uintptr_t resize_in_place(ht_entry_function *xallocx, ht_caller caller, PARAMETERS)
{
	size_t old_usable = ht_usable_size ? ht_usable_size(a, 0, 0, 0, 0, 0) : 0;
	size_t usable = xallocx(ARGUMENTS);
	size_t size = ht_xallocx_size(b, c, old_usable, usable);
	if (size) {
		released(a);
		allocated(a, size, caller);
	}
	return usable;
}

static HT_INLINE uintptr_t resize_through_pointer(ht_entry_function *reallocarr, ht_caller caller,
						  PARAMETERS)
{
	const uintptr_t *block = (const uintptr_t *)a;
	struct ht_resize resize = before_resize(block ? *block : 0);
	uintptr_t result = reallocarr(ARGUMENTS);
	bool has_failed = (int)result || !block;
	after_resize(resize, has_failed ? 0 : *block, has_failed ? NO_BLOCK : ht_array_size(b, c),
		     caller);
	return result;
}

static bool release_visited(const void *heap, const void *area, uintptr_t block, size_t size,
			    void *unused)
{
	(void)heap, (void)area, (void)unused;
	/*
	 * For an aligned block, the program was given a more aligned address inside it. Try each.
	 */
	for (uintptr_t address = block; address && address - block < size;
	     address += address & -address)
		released(address);
	return true;
}

static HT_INLINE uintptr_t destroy_heap(ht_entry_function *destroy, ht_caller caller, PARAMETERS)
{
	(void)caller;
	if (a && ht_visit_heap)
		ht_visit_heap(a, true, (uintptr_t)release_visited, 0, 0, 0);
	return destroy(ARGUMENTS);
}

#define WRAPPER(name)                              \
	static ht_entry_function *original_##name; \
	static uintptr_t wrap_##name(PARAMETERS)

#define ALLOCATES(name, size)                                 \
	WRAPPER(name)                                         \
	{                                                     \
		uintptr_t block = original_##name(ARGUMENTS); \
		if (block)                                    \
			allocated(block, size, HT_CALLER());  \
		return block;                                 \
	}

#define STORES(name, size)                                                 \
	WRAPPER(name)                                                      \
	{                                                                  \
		uintptr_t result = original_##name(ARGUMENTS);             \
		uintptr_t block = (int)result ? 0 : *(const uintptr_t *)a; \
		if (block)                                                 \
			allocated(block, size, HT_CALLER());               \
		return result;                                             \
	}

#define RELEASES(name)                             \
	WRAPPER(name)                              \
	{                                          \
		released(a);                       \
		return original_##name(ARGUMENTS); \
	}

#define RESIZES(name, old, size)                                \
	WRAPPER(name)                                           \
	{                                                       \
		struct ht_resize resize = before_resize(old);   \
		uintptr_t block = original_##name(ARGUMENTS);   \
		after_resize(resize, block, size, HT_CALLER()); \
		return block;                                   \
	}

#define RESIZES_OR_FREES(name, old, size) RESIZES(name, old, block ? (size) : 0)

#define SPECIAL(name, wrapper)                                           \
	WRAPPER(name)                                                    \
	{                                                                \
		return wrapper(original_##name, HT_CALLER(), ARGUMENTS); \
	}

#include "preload/shim/allocators/entry_list.h"

#undef ALLOCATES
#undef STORES
#undef RELEASES
#undef RESIZES
#undef SPECIAL
#define RELEASES(name) { #name, wrap_##name, &original_##name },
#define ALLOCATES(name, ...) RELEASES(name)
#define STORES(name, ...) RELEASES(name)
#define RESIZES(name, ...) RELEASES(name)
#define SPECIAL(name, ...) RELEASES(name)

const struct ht_entry_point ht_entry_points[] = {
#include "preload/shim/allocators/entry_list.h" // NOLINT(readability-duplicate-include)
};

const size_t ht_entry_point_count = HT_COUNT(ht_entry_points);
_Static_assert(HT_COUNT(ht_entry_points) <= HT_MAX_ENTRY_POINTS, "the list has outgrown");
