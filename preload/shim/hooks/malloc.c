/* The hooks for the allocation functions of the C library. */
#include "preload/shim/base/private_heap.h"
#include "preload/shim/base/real.h"
#include "preload/shim/base/session.h"
#include "preload/shim/hooks/loader_calls.h"
#include "preload/shim/record/record.h"
#include "preload/shim/unwind/modules.h"

/*
 * malloc, calloc, realloc and free have two parts each. The first handles the calls that sampling
 * skips, and needs no stack frame. It jumps either to the real function or to the second part,
 * which does all else. It passes its return address on, since without optimization that jump is a
 * call.
 */
#define SECOND_PART __attribute__((noinline))
#define RETURN_ADDRESS() ((uintptr_t)__builtin_return_address(0))

static HT_INLINE bool is_unusual(enum ht_mode mode, uintptr_t return_address)
{
	return ht_unlikely(ht_self.in_shim || mode == HT_MODE_UNINITIALIZED ||
			   ht_is_in_loader(return_address));
}

static HT_INLINE bool is_unsampled_alloc(size_t size, uintptr_t return_address)
{
	return ht_likely(ht_mode(&ht_process.alloc_mode) == HT_MODE_SAMPLE && !ht_self.in_shim &&
			 !ht_is_in_loader(return_address) && ht_sampling_skips_in_advance(size));
}

static HT_INLINE bool is_unsampled_release(void *block, uintptr_t return_address)
{
	return ht_likely(ht_mode(&ht_process.release_mode) == HT_MODE_SAMPLE &&
			 !ht_is_private(block) && !ht_is_in_loader(return_address) &&
			 ht_sampling_rules_out((uintptr_t)block));
}

static HT_COLD bool prepare_unusual_alloc(ht_caller caller, uintptr_t return_address)
{
	if (ht_self.in_shim)
		return true;
	bool is_traced = ht_is_traced();
	if (!ht_is_in_loader(return_address))
		return false;
	if (is_traced)
		ht_on_loader_alloc(caller);
	return __lsan_ignore_object != NULL;
}

/* LeakSanitizer ignores blocks whose caller is the loader, but with our hook it sees us instead. */
static void *hidden_from_lsan(void *block)
{
	if (block && __lsan_ignore_object && !ht_self.in_shim)
		__lsan_ignore_object(block);
	return block;
}

/*
 * Whether the call is the shim's own, or one to hide from LeakSanitizer. If not, ht_real is ready.
 */
static HT_INLINE bool is_for_shim(ht_caller caller, uintptr_t return_address)
{
	return is_unusual(ht_mode(&ht_process.alloc_mode), return_address) &&
	       prepare_unusual_alloc(caller, return_address);
}

/*
 * An injected shim avoids the private heap: after a detach, its blocks would reach the real free.
 */
static HT_COLD void *alloc_for_shim(size_t size)
{
	return ht_is_injected || !ht_self.in_shim ? hidden_from_lsan(ht_real.calloc(1, size))
						  : ht_private_alloc(size);
}

static SECOND_PART void *traced_malloc(size_t size, uintptr_t return_address)
{
	ht_caller caller = HT_CALLER();
	if (is_for_shim(caller, return_address))
		return alloc_for_shim(size);
	void *block = ht_real.malloc(size);
	ht_on_alloc(block, size, caller);
	return block;
}

HT_EXPORT void *malloc(size_t size)
{
	return is_unsampled_alloc(size, RETURN_ADDRESS())
		       ? ht_checked_against_samples(ht_real.malloc(size))
		       : traced_malloc(size, RETURN_ADDRESS());
}

static SECOND_PART void *traced_calloc(size_t count, size_t size, uintptr_t return_address)
{
	ht_caller caller = HT_CALLER();
	size_t total;
	if (is_for_shim(caller, return_address))
		return __builtin_mul_overflow(count, size, &total) ? NULL : alloc_for_shim(total);
	void *block = ht_real.calloc(count, size);
	ht_on_alloc(block, count * size, caller);
	return block;
}

HT_EXPORT void *calloc(size_t count, size_t size)
{
	return is_unsampled_alloc(count * size, RETURN_ADDRESS())
		       ? ht_checked_against_samples(ht_real.calloc(count, size))
		       : traced_calloc(count, size, RETURN_ADDRESS());
}

static HT_COLD void free_unusual(void *block, uintptr_t return_address)
{
	if (ht_is_private(block)) {
		ht_private_free(block);
		return;
	}
	if (ht_is_traced() && ht_is_in_loader(return_address))
		ht_on_loader_free(block);
	if (!ht_self.in_shim)
		ht_on_release(block);
	ht_real.free(block);
}

static SECOND_PART void traced_free(void *block, uintptr_t return_address)
{
	if (is_unusual(ht_mode(&ht_process.release_mode), return_address) ||
	    ht_unlikely(ht_is_private(block))) {
		free_unusual(block, return_address);
		return;
	}
	ht_on_release(block);
	ht_real.free(block);
}

HT_EXPORT void free(void *block)
{
	if (!block)
		return;
	if (is_unsampled_release(block, RETURN_ADDRESS()))
		ht_real.free(block);
	else
		traced_free(block, RETURN_ADDRESS());
}

static SECOND_PART void *traced_realloc(void *block, size_t size, uintptr_t return_address)
{
	ht_caller caller = HT_CALLER();
	bool for_shim = is_for_shim(caller, return_address);
	if (ht_unlikely(ht_is_private(block) || (for_shim && !block && !ht_is_injected)))
		return ht_private_realloc(block, size);
	if (ht_unlikely(for_shim))
		return hidden_from_lsan(ht_real.realloc(block, size));

	struct ht_resize resize = ht_before_resize(block);
	void *resized = ht_real.realloc(block, size);
	ht_after_resize(resize, resized, size, caller);
	return resized;
}

HT_EXPORT void *realloc(void *block, size_t size)
{
	return is_unsampled_release(block, RETURN_ADDRESS()) &&
			       is_unsampled_alloc(size, RETURN_ADDRESS())
		       ? ht_checked_against_samples(ht_real.realloc(block, size))
		       : traced_realloc(block, size, RETURN_ADDRESS());
}

/* Nothing that the shim calls asks for aligned memory, so these have no private form. */
static HT_INLINE void *recorded(void *block, size_t size, ht_caller caller)
{
	if (!ht_self.in_shim)
		ht_on_alloc(block, size, caller);
	return block;
}

HT_EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	ht_ensure_initialized();
	int error = ht_real.posix_memalign(block, alignment, size);
	if (!error)
		recorded(*block, size, HT_CALLER());
	return error;
}

HT_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	ht_ensure_initialized();
	return recorded(ht_real.aligned_alloc(alignment, size), size, HT_CALLER());
}

HT_EXPORT void *memalign(size_t alignment, size_t size)
{
	ht_ensure_initialized();
	return recorded(ht_real.memalign(alignment, size), size, HT_CALLER());
}

HT_EXPORT void *valloc(size_t size)
{
	ht_ensure_initialized();
	return recorded(ht_real.valloc(size), size, HT_CALLER());
}

HT_EXPORT void *pvalloc(size_t size)
{
	ht_ensure_initialized();
	return recorded(ht_real.pvalloc(size), size, HT_CALLER());
}
