/*
 * Like those of entry_points.c, these wrappers hold no state across the real call. They pass on all
 * registers that hold integer arguments or results, since we know only those that matter to us.
 */
#include "preload/shim/allocators/built_in/wrappers.h"

#include <cpuid.h>
#include <string.h>

#include "common/base/array.h"
#include "preload/shim/allocators/muting.h"
#include "preload/shim/allocators/sizes.h"
#include "preload/shim/base/session.h"
#include "preload/shim/record/record.h"
#include "preload/shim/transport/channel.h"

enum {
	FILTER_BITS = 4096
};

typedef unsigned __int128 result_registers;
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define ARGUMENTS a, b, c, d, e, f
typedef result_registers moved_function(PARAMETERS);

/* The linker gives the bounds of the section that holds the wrappers. */
extern const char __start_ht_wrappers[] HT_HIDDEN, __stop_ht_wrappers[] HT_HIDDEN;

/* By the low bits of a return address: whether it may be that of an allocator's own call. */
static uint64_t own_call_filter[FILTER_BITS / 64];

void ht_wrappers_expect_own_calls(uintptr_t bias, const struct ht_entry_plan *plan)
{
	for (size_t i = 0; i < plan->own_call_count; i++) {
		size_t bit = (bias + plan->own_calls[i]) % FILTER_BITS;
		own_call_filter[bit / 64] |= (uint64_t)1 << bit % 64;
	}
}

static HT_INLINE bool is_listed(const struct ht_detour_table *table, uintptr_t return_address)
{
	uintptr_t address = return_address - table->bias;
	size_t found = ht_partition_point(table->own_call_count, i, table->own_calls[i] < address);
	return found < table->own_call_count && table->own_calls[found] == address;
}

/* If one entry point jumps to another, the return address is in the first one's wrapper. */
static HT_INLINE bool is_unrecorded(const struct ht_detour *detour, uintptr_t return_address)
{
	size_t bit = return_address % FILTER_BITS;
	return ht_unlikely(return_address - (uintptr_t)__start_ht_wrappers <
			   (uintptr_t)(__stop_ht_wrappers - __start_ht_wrappers)) ||
	       (ht_unlikely(own_call_filter[bit / 64] >> bit % 64 & 1) &&
		is_listed(detour->table, return_address)) ||
	       ht_is_muted();
}

/* Defines a wrapper, whose body follows and may use `original` and `caller`. */
#define WRAPPER(name)                                                                         \
	static HT_INLINE result_registers record_##name(PARAMETERS, moved_function *original, \
							ht_caller caller);                    \
	static __attribute__((section("ht_wrappers")))                                        \
	result_registers wrap_##name(PARAMETERS, double xmm0)                                 \
	{                                                                                     \
		const struct ht_detour *detour;                                               \
		memcpy(&detour, &xmm0, sizeof(xmm0));                                         \
		moved_function *original = (moved_function *)detour->original;                \
		if (is_unrecorded(detour, (uintptr_t)__builtin_return_address(0)))            \
			return original(ARGUMENTS);                                           \
		result_registers result = record_##name(ARGUMENTS, original, HT_CALLER());    \
		__asm__ volatile(""); /* A tail call would lose our return address. */        \
		return result;                                                                \
	}                                                                                     \
	static HT_INLINE result_registers record_##name(PARAMETERS, moved_function *original, \
							ht_caller caller)

#define ALLOCATES(name, size)                                           \
	WRAPPER(name)                                                   \
	{                                                               \
		result_registers result = original(ARGUMENTS);          \
		uintptr_t block = (uintptr_t)result;                    \
		if (block)                                              \
			ht_on_alloc((const void *)block, size, caller); \
		return result;                                          \
	}

#define RESIZES(name, size)                                                             \
	WRAPPER(name)                                                                   \
	{                                                                               \
		struct ht_resize resize = ht_before_resize((const void *)a);            \
		result_registers result = original(ARGUMENTS);                          \
		ht_after_resize(resize, (const void *)(uintptr_t)result, size, caller); \
		return result;                                                          \
	}

ALLOCATES(malloc, a)
ALLOCATES(calloc, (a * b))
ALLOCATES(memalign, b)
ALLOCATES(strdup, ht_text_size(block))
RESIZES(realloc, b)
RESIZES(reallocarray, ht_array_size(b, c))

WRAPPER(posix_memalign)
{
	result_registers result = original(ARGUMENTS);
	if (!(int)result)
		ht_on_alloc(*(const void **)a, c, caller);
	return result;
}

WRAPPER(xallocx)
{
	size_t old_usable = (size_t)original(a, SIZE_MAX, 0, d, e, f);
	result_registers result = original(ARGUMENTS);
	size_t size = ht_xallocx_size(b, c, old_usable, (size_t)result);
	if (size) {
		ht_on_release((const void *)a);
		ht_on_alloc((const void *)a, size, caller);
	}
	return result;
}

WRAPPER(free)
{
	(void)caller;
	ht_on_release((const void *)a);
	return original(ARGUMENTS);
}

static void *const wrappers[HT_ENTRY_KINDS] = {
	[HT_ENTRY_MALLOC] = wrap_malloc,
	[HT_ENTRY_VALLOC] = wrap_malloc,
	[HT_ENTRY_CALLOC] = wrap_calloc,
	[HT_ENTRY_MEMALIGN] = wrap_memalign,
	[HT_ENTRY_POSIX_MEMALIGN] = wrap_posix_memalign,
	[HT_ENTRY_STRDUP] = wrap_strdup,
	[HT_ENTRY_REALLOC] = wrap_realloc,
	[HT_ENTRY_REALLOCARRAY] = wrap_reallocarray,
	[HT_ENTRY_XALLOCX] = wrap_xallocx,
	[HT_ENTRY_FREE] = wrap_free,
};

void *ht_choose_wrapper(const struct ht_detour *detour, uintptr_t return_address)
{
	if (is_unrecorded(detour, return_address))
		return NULL;
	if (detour->kind == HT_ENTRY_UNKNOWN && ht_is_initialized() && ht_session_is_connected() &&
	    !ht_control->redirection.has_unknown_calls)
		ht_control->redirection.has_unknown_calls = true;
	return wrappers[detour->kind];
}

/* Saving AVX-512's registers takes much stack, so only those that the module can use are saved. */
static uint32_t vector_states(uint32_t vector_bytes)
{
	enum {
		SSE_AND_AVX = 0x06,
		AVX_512 = 0xe0
	};
	unsigned a, b, c, d;
	if (!vector_bytes || !__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE))
		return 0;
	return vector_bytes > 32 ? SSE_AND_AVX | AVX_512 : SSE_AND_AVX;
}

void ht_choose_handlers(enum ht_allocator_family family, const struct ht_entry_plan *plan,
			struct ht_detour_handler handlers[static HT_ENTRY_KINDS])
{
	uint32_t states = vector_states(plan->vector_bytes);
	for (size_t kind = 0; kind < HT_ENTRY_KINDS; kind++) {
		bool is_careful = family == HT_FAMILY_OTHER || !wrappers[kind];
		handlers[kind] = (struct ht_detour_handler){
			.function = is_careful ? ht_careful_call : (void (*)(void))wrappers[kind],
			.is_careful = is_careful,
			.keeps_rax = kind == HT_ENTRY_FREE,
			.vector_states = states,
		};
	}
}
