#include "preload/shim/allocators/jemalloc_frames.h"

#include <string.h>

#include "preload/shim/elf/eh_frame.h"
#include "preload/shim/unwind/plain_unwind.h"

#if HT_HAS_FAST_WALK
#include "preload/shim/unwind/fast/rules.h"
#endif

enum {
	MAX_OWN_FRAMES = 10,
	SHORTCUTS = 128,
	WORKER_BITS = 24,
	NOWHERE = 1
};

struct ht_inner_function ht_inner_function_in(const struct ht_image *image,
					      const struct ht_jemalloc *jemalloc)
{
	struct ht_segment code =
		ht_segment_holding(&image->info, jemalloc->install_hooks, 1, PF_R | PF_X);
	return (struct ht_inner_function){ .eh_frame_hdr = ht_code_of(&image->info).eh_frame_hdr,
					   .code_start = code.start,
					   .code_size = code.size };
}

/* Never 0, so that the result can be cached. */
static HT_COLD uintptr_t find_function_start(const void *eh_frame_hdr, uintptr_t address)
{
	uintptr_t start = ht_function_start_before(eh_frame_hdr, address);
	return start ? start : NOWHERE;
}

/* Where the direct call before return_address leads, or 0. */
static HT_INLINE uintptr_t call_target(uintptr_t return_address)
{
	int32_t word;
	memcpy(&word, (const char *)return_address - sizeof(word), sizeof(word));
#if defined(__x86_64__)
	return ((const uint8_t *)return_address)[-5] == 0xe8 ? return_address + (uintptr_t)word : 0;
#elif defined(__aarch64__)
	int32_t offset = (int32_t)((uint32_t)word << 6) >> 4;
	return (uint32_t)word >> 26 == 0x25 ? return_address - 4 + (uintptr_t)offset : 0;
#else
	return 0;
#endif
}

static HT_INLINE bool calls_directly(uintptr_t return_address, struct ht_inner_function *inner,
				     uintptr_t within_inner)
{
	enum {
		CALL_BYTES = 5
	};
	if (!inner)
		return false;
	uintptr_t start = atomic_load_explicit(&inner->start, memory_order_relaxed);
	if (ht_unlikely(!start))
		inner->start = start = find_function_start(inner->eh_frame_hdr, within_inner);
	/* Read the instruction only within jemalloc's segment: elsewhere it might not be mapped. */
	return return_address - CALL_BYTES - inner->code_start < inner->code_size &&
	       call_target(return_address) == start;
}

static HT_COLD ht_caller caller_by_libunwind(ht_caller caller, const uintptr_t *arguments,
					     struct ht_inner_function *inner)
{
	struct ht_plain_frame frames[3];
	if (!ht_plain_unwind_around(arguments, frames))
		return caller;
	const struct ht_plain_frame *frame =
		&frames[1 + calls_directly(frames[1].ip, inner, frames[0].ip)];
	return ht_caller_at(frame->ip, frame->sp);
}

#if HT_HAS_FAST_WALK
static HT_INLINE bool step_out(ht_caller *caller)
{
	union ht_rule rule = ht_rule_for(ht_caller_ip(*caller));
	if (ht_unlikely(rule.kind > HT_RULE_BP))
		return false;
	uintptr_t cfa = (rule.kind == HT_RULE_SP ? ht_caller_sp(*caller) : ht_caller_bp(*caller)) +
			(uintptr_t)rule.cfa_offset;
	uintptr_t end_of_saves = cfa - ht_rule_gap(rule);
	*caller = ht_caller_in((const uintptr_t *)end_of_saves - 1, cfa,
			       rule.bp_offset ? (const uintptr_t *)(end_of_saves + rule.bp_offset)
					      : ht_caller_saved_bp(*caller));
	return true;
}

/*
 * The worker is the jemalloc function that holds the arguments. jemalloc's frames have fixed sizes,
 * so whenever the same worker calls the same hook, its caller's frame is the same distance away. A
 * shortcut caches such distances, counted in words from the hook's frame, for all threads.
 */
union frame_shortcut {
	struct {
		uint32_t worker : WORKER_BITS; /* The low bits of the worker's return address. */
		uint8_t to_worker;
		uint8_t to_arguments;
		uint8_t to_slot;
		uint8_t to_sp;
		uint8_t to_saved_bp;
	};
	uint64_t bits;
};

static _Atomic uint64_t shortcuts[SHORTCUTS];

static __attribute__((noinline)) bool leave_worker(ht_caller *caller, const uintptr_t *arguments,
						   _Atomic uint64_t *remembered, uintptr_t *worker)
{
	const uintptr_t *origin = ht_caller_saved_bp(*caller), *worker_slot = origin;
	for (int own = 0; ht_caller_sp(*caller) <= (uintptr_t)arguments; own++) {
		worker_slot = ht_caller_slot(*caller);
		if (own == MAX_OWN_FRAMES || !step_out(caller))
			return false;
	}
	*worker = ht_without_signature(*worker_slot);
	const uintptr_t *sp = (const uintptr_t *)ht_caller_sp(*caller);
	if (sp - origin <= UINT8_MAX && ht_caller_saved_bp(*caller) >= origin)
		*remembered = (union frame_shortcut){
			{ (uint32_t)*worker, (uint8_t)(worker_slot - origin),
			  (uint8_t)(arguments - origin),
			  (uint8_t)(ht_caller_slot(*caller) - origin), (uint8_t)(sp - origin),
			  (uint8_t)(ht_caller_saved_bp(*caller) - origin) }
		}.bits;
	return true;
}

static HT_INLINE ht_caller caller_by_rules(ht_caller caller, const uintptr_t *arguments,
					   struct ht_inner_function *inner)
{
	const uintptr_t *origin = ht_caller_saved_bp(caller);
	size_t distance = (size_t)(arguments - origin);
	_Atomic uint64_t *remembered = &shortcuts[(distance * 2 + (inner != NULL)) % SHORTCUTS];
	union frame_shortcut way = { .bits = atomic_load_explicit(remembered,
								  memory_order_relaxed) };
	uintptr_t worker =
		way.to_arguments == distance ? ht_without_signature(origin[way.to_worker]) : 0;
	if (ht_likely(worker && worker % (1 << WORKER_BITS) == way.worker))
		caller = ht_caller_in(origin + way.to_slot, (uintptr_t)(origin + way.to_sp),
				      origin + way.to_saved_bp);
	else if (!leave_worker(&caller, arguments, remembered, &worker))
		return caller;
	if (calls_directly(ht_caller_ip(caller), inner, worker))
		step_out(&caller);
	return caller;
}
#endif

ht_caller ht_jemalloc_caller(ht_caller caller, const uintptr_t *arguments,
			     struct ht_inner_function *inner)
{
#if HT_HAS_FAST_WALK
	if (ht_likely(ht_rules_are_usable()))
		return caller_by_rules(caller, arguments, inner);
#endif
	return caller_by_libunwind(caller, arguments, inner);
}
