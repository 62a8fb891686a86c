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
static HT_INLINE bool is_in_wrapper(uintptr_t return_address)
{
	return ht_unlikely(return_address - (uintptr_t)__start_ht_wrappers <
			   (uintptr_t)(__stop_ht_wrappers - __start_ht_wrappers));
}

static HT_INLINE bool may_be_listed(uintptr_t return_address)
{
	return ht_unlikely(
		own_call_filter[return_address % FILTER_BITS / 64] >> return_address % 64 & 1);
}

static HT_INLINE bool is_unrecorded(const struct ht_detour *detour, uintptr_t return_address)
{
	return is_in_wrapper(return_address) ||
	       (may_be_listed(return_address) && is_listed(detour->table, return_address)) ||
	       ht_is_muted();
}

/* Only a call that is sure to be the program's is counted here. */
static HT_INLINE bool skips_alloc(size_t size, uintptr_t return_address)
{
	return ht_mode(&ht_process.alloc_mode) == HT_MODE_SAMPLE &&
	       !is_in_wrapper(return_address) && !may_be_listed(return_address) &&
	       ht_likely(!(ht_self.in_shim | ht_self.is_below_malloc)) &&
	       ht_sampling_skips_in_advance(size);
}

/* A block that is no sample needs no event, whoever releases it. */
static HT_INLINE bool skips_release(uintptr_t block)
{
	return ht_mode(&ht_process.release_mode) == HT_MODE_SAMPLE && ht_sampling_rules_out(block);
}

static HT_COLD result_registers drop_stale_sample(result_registers result)
{
	ht_drop_stale_sample((uintptr_t)result);
	return result;
}

/* As ht_checked_against_samples(), but the usual case saves no register. */
static HT_INLINE result_registers checked(result_registers result)
{
	return ht_unlikely(ht_may_be_sampled((uintptr_t)result)) ? drop_stale_sample(result)
								 : result;
}

/* Prevents a tail call, which would lose our return address. */
static HT_INLINE result_registers after_call(result_registers result)
{
	__asm__ volatile("");
	return result;
}

/* A double carries a word in a register that no argument uses. */
union carried_word {
	double carrier;
	const struct ht_detour *detour;
	uintptr_t return_address;
};

#define IN_WRAPPERS __attribute__((section("ht_wrappers"), noinline))

/*
 * Defines a wrapper, whose body follows and may use `original` and `caller`. As in hooks/malloc.c,
 * it has two parts, and the first only passes on the calls that sampling skips. `is_skipped` may
 * use `return_address`, and `finish` is applied to the result of such a call.
 */
#define SKIPPING_WRAPPER(name, is_skipped, finish)                                                 \
	static HT_INLINE result_registers record_##name(PARAMETERS, moved_function *original,      \
							ht_caller caller);                         \
	static IN_WRAPPERS result_registers trace_##name(PARAMETERS, double xmm0, double xmm1)     \
	{                                                                                          \
		const struct ht_detour *detour = (union carried_word){ xmm0 }.detour;              \
		moved_function *original = (moved_function *)detour->original;                     \
		if (is_unrecorded(detour, (union carried_word){ xmm1 }.return_address))            \
			return original(ARGUMENTS);                                                \
		return after_call(record_##name(ARGUMENTS, original, HT_CALLER()));                \
	}                                                                                          \
	static IN_WRAPPERS result_registers wrap_##name(PARAMETERS, double xmm0)                   \
	{                                                                                          \
		uintptr_t return_address = (uintptr_t)__builtin_return_address(0);                 \
		if (!(is_skipped))                                                                 \
			return trace_##name(                                                       \
				ARGUMENTS, xmm0,                                                   \
				(union carried_word){ .return_address = return_address }.carrier); \
		return finish(((moved_function *)(union carried_word){ xmm0 }.detour->original)(   \
			ARGUMENTS));                                                               \
	}                                                                                          \
	static HT_INLINE result_registers record_##name(PARAMETERS, moved_function *original,      \
							ht_caller caller)

#define WRAPPER(name) SKIPPING_WRAPPER(name, false, after_call)

#define ALLOCATES(name, size)                                               \
	SKIPPING_WRAPPER(name, skips_alloc(size, return_address), checked)  \
	{                                                                   \
		result_registers result = original(ARGUMENTS);              \
		ht_on_alloc((const void *)(uintptr_t)result, size, caller); \
		return result;                                              \
	}

#define RESIZES(name, size)                                                                    \
	SKIPPING_WRAPPER(name, skips_release(a) && skips_alloc(size, return_address), checked) \
	{                                                                                      \
		struct ht_resize resize = ht_before_resize((const void *)a);                   \
		result_registers result = original(ARGUMENTS);                                 \
		ht_after_resize(resize, (const void *)(uintptr_t)result, size, caller);        \
		return result;                                                                 \
	}

ALLOCATES(malloc, a)
ALLOCATES(calloc, (a * b))
ALLOCATES(memalign, b)
RESIZES(realloc, b)
RESIZES(reallocarray, ht_array_size(b, c))

WRAPPER(strdup)
{
	result_registers result = original(ARGUMENTS);
	uintptr_t block = (uintptr_t)result;
	if (block)
		ht_on_alloc((const void *)block, ht_text_size(block), caller);
	return result;
}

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

SKIPPING_WRAPPER(free, skips_release(a), after_call)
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
