#include "preload/shim/unwind/fast/general_walk.h"

#include "preload/shim/base/own_memory.h"
#include "preload/shim/unwind/deep_stacks.h"
#include "preload/shim/unwind/fast/own_frames.h"
#include "preload/shim/unwind/fast/walk.h"

#ifdef __x86_64__
#include "preload/shim/patch/detour_x86_64.h"
#else
#define ht_place_without_detour(ip) (ip)
#endif

enum {
	PAGE_BYTES = 4096,
	MAX_CAPACITY = 1 << 26,
	MAX_STACK_SWITCHES = 256, /* Stops a chain of frame pointers that goes in a circle. */
	MOST_CHECKS_OF_A_FRAME = HT_REGISTERS + HT_MAX_CFA_LOADS,
	CHECKED_OUTER_FRAMES = 256,
	/* This many frames cost as much to walk as one call here costs more than an inline one. */
	FRAMES_PER_CALL = 4,
	FRAME_STRIDE = sizeof(struct ht_known_frame) / sizeof(uintptr_t)
};

enum walk_result {
	WALK_GOES_ON,
	WALK_DONE,
	WALK_NEEDS_ROOM,
	WALK_NEEDS_LIBUNWIND
};

struct frame_walker {
	struct ht_stack_cache *stack;
	struct ht_general_cache *cache;
	ht_caller caller;
	struct ht_general_step *step; /* The frame to leave next. Only `sp` and `ip` are set. */
	struct ht_known_frame *known; /* The innermost one that may yet be reused. */
	uintptr_t trusted_low;	      /* The readable range that the last load fell in. */
	uintptr_t trusted_size;
	uint32_t switches;
	bool has_located_own_frames;
	bool needs_libunwind;
	bool is_reusable;
	bool last_step_failed;
	uintptr_t needed[HT_REGISTERS]; /* The values of the registers that `known` needs. */
	uintptr_t captured[HT_REGISTERS];
};

static HT_INLINE bool is_on_own_stack(const struct ht_stack_cache *stack, uintptr_t address)
{
	return address - stack->bounds.low < stack->bounds.size;
}

static HT_INLINE void trust_around(struct frame_walker *walker, uintptr_t address)
{
	const struct ht_stack_bounds *bounds = &walker->stack->bounds;
	uintptr_t page = address & ~(uintptr_t)(PAGE_BYTES - 1);
	walker->trusted_low = page;
	walker->trusted_size = is_on_own_stack(walker->stack, address)
				       ? bounds->low + bounds->size - page
				       : PAGE_BYTES;
}

/* Probes first, since a fiber's or a handler's stack may end anywhere, and a rule may be wrong. */
static HT_INLINE bool load(struct frame_walker *walker, uintptr_t address, uintptr_t *value)
{
	if (ht_unlikely(address - walker->trusted_low >= walker->trusted_size ||
			address % sizeof(address))) {
		if (!ht_stack_can_read(walker->stack, address))
			return false;
		trust_around(walker, address);
	}
	*value = *(const uintptr_t *)address;
	return true;
}

static HT_INLINE union ht_rule rule_of(const struct ht_general_step *step)
{
	return (union ht_rule){ .bits = step->rule };
}

static HT_INLINE const struct ht_frame_layout *layout_of(const struct ht_general_step *step)
{
	return &ht_layouts[rule_of(step).layout];
}

static HT_INLINE uintptr_t slot_of(const struct ht_general_step *step, struct ht_register_save save)
{
	uintptr_t from = ht_likely(save.kind == HT_SAVED_AT_CFA)
				 ? step[1].sp - ht_rule_gap(rule_of(step))
			 : save.kind == HT_SAVED_AT_BASE ? step->base
							 : step->sp;
	return from + (uintptr_t)(intptr_t)save.offset;
}

/* The value that a register has in the frame of `step`. */
static HT_INLINE bool find_register(struct frame_walker *walker, const struct ht_general_step *step,
				    unsigned number, uintptr_t *value)
{
	while (step-- != walker->cache->steps) {
		const struct ht_frame_layout *layout = layout_of(step);
		if (!(layout->saved >> number & 1))
			continue;
		struct ht_register_save save = layout->saves[number];
		if (ht_likely(save.kind < HT_SAVED_IN_REGISTER))
			return load(walker, slot_of(step, save), value);
		if (save.kind == HT_SAVED_ELSEWHERE) {
			walker->needs_libunwind = true;
			return false;
		}
		number = (unsigned)save.offset;
	}
	if (number == HT_BP) {
		*value = ht_caller_bp(walker->caller);
		return true;
	}
	struct ht_own_frames *own = &walker->cache->own;
	if (!walker->has_located_own_frames &&
	    !ht_own_frames_locate(own, walker->captured, walker->caller)) {
		walker->needs_libunwind = true;
		return false;
	}
	walker->has_located_own_frames = true;
	*value = ht_own_frames_register(own, walker->captured, number);
	return true;
}

/* Different values of a single register never have the same digest. */
static HT_INLINE uintptr_t digest(ht_register_bits needs, const uintptr_t *values)
{
	uintptr_t sum = 0;
	for (; needs; needs &= needs - 1)
		sum = sum * 0x9e3779b97f4a7c15u + values[__builtin_ctz(needs)];
	return sum;
}

static HT_INLINE bool has_needed_values(struct frame_walker *walker)
{
	const struct ht_known_frame *known = walker->known;
	for (ht_register_bits left = known->needs; left; left &= left - 1) {
		unsigned number = (unsigned)__builtin_ctz(left);
		if (!find_register(walker, walker->step, number, &walker->needed[number]))
			return false;
	}
	return digest(known->needs, walker->needed) == known->needed_values;
}

/* The last check that fails, among those of the frames from `inner` outwards but not `outer`. */
static HT_INLINE const struct ht_cached_frame *find_failed_check(struct frame_walker *walker,
								 const struct ht_known_frame *inner,
								 const struct ht_known_frame *outer)
{
	struct ht_cached_frame *check = walker->cache->checks + inner->check_count - 1;
	const struct ht_cached_frame *beyond = walker->cache->checks + outer->check_count - 1;
	if (ht_likely(!inner->leaves_own_stack))
		return ht_find_stale_frame(check, beyond);
	for (uintptr_t value; check != beyond; check--)
		if (!load(walker, (uintptr_t)check->slot, &value) ||
		    !ht_is_same_address(value, check->ip))
			return check;
	return NULL;
}

/* If walker->known cannot be reused, this moves it past all that fail for the same reason. */
static HT_INLINE bool can_reuse(struct frame_walker *walker)
{
	struct ht_known_frame *frames = walker->cache->frames, *known = walker->known;
	if (!has_needed_values(walker)) {
		while (walker->known != frames &&
		       walker->known->needed_values == known->needed_values)
			walker->known--;
		return false;
	}
	const struct ht_cached_frame *failed;
	if (ht_likely(known - frames <= HT_MAX_FRAMES + CHECKED_OUTER_FRAMES)) {
		if (known - frames <= HT_MAX_FRAMES &&
		    frames->ip == ht_marker_frame(HT_CUT_TOO_DEEP)) {
			walker->known = frames;
			return false;
		}
		failed = find_failed_check(walker, known, frames);
	} else {
		failed = find_failed_check(walker, known, known - HT_MAX_FRAMES);
		if (!failed)
			failed = find_failed_check(walker, frames + CHECKED_OUTER_FRAMES, frames);
	}
	while (failed && walker->known != frames &&
	       walker->cache->checks + walker->known->check_count > failed)
		walker->known--;
	return !failed;
}

/* Ends a walk that reuses nothing. The marker is 0 for a whole stack. */
static enum walk_result end_at(struct frame_walker *walker, uintptr_t marker)
{
	struct ht_known_frame *end = walker->known = walker->cache->frames;
	*end = (struct ht_known_frame){ .ip = marker,
					.check_count = HT_CHECK_GROUP,
					.is_unusual = marker != 0 };
	return walker->needs_libunwind ? WALK_NEEDS_LIBUNWIND : WALK_DONE;
}

/*
 * With a link register, a frame record may lie anywhere in its frame, so without an unwind table
 * the frame's end is unknown. It is taken to be such that the caller's rule finds the next record.
 * If the caller depends on it and has no record, the stack is cut.
 */
static bool leave_guessed_frame(struct frame_walker *walker, struct ht_general_step *step)
{
	uintptr_t next_record, ip;
	if (!load(walker, step->base, &next_record) || !load(walker, step->base + sizeof(ip), &ip))
		return false;
	step[1].ip = ht_without_signature(ip);
	step[1].sp = step->base - HT_FRAME_RECORD;
	if (step[1].ip < PAGE_BYTES)
		return true;
	union ht_rule rule = ht_rule_for(step[1].ip);
	if (rule.kind == HT_RULE_OUTERMOST ||
	    (rule.layout && ht_layouts[rule.layout].base != HT_SP))
		return true;
	uintptr_t lowest = step[1].sp;
	step[1].sp = next_record - HT_FRAME_RECORD + ht_rule_gap(rule) - rule.cfa_offset;
	return rule.kind == HT_RULE_SP && rule.bp_offset && step[1].sp >= lowest &&
	       (step[1].sp - lowest < HT_LARGEST_GUESSED_FRAME ||
		(is_on_own_stack(walker->stack, lowest) &&
		 is_on_own_stack(walker->stack, step[1].sp)));
}

/* Finds the caller's `sp` and `ip`, given the step's base. */
static HT_INLINE bool leave_frame(struct frame_walker *walker, struct ht_general_step *step)
{
	const struct ht_frame_layout *layout = layout_of(step);
	union ht_rule rule = rule_of(step);
	uintptr_t cfa = step->base + (uintptr_t)(intptr_t)rule.cfa_offset;
	if (rule.kind == HT_RULE_GUESS && step->base - step->sp > HT_LARGEST_GUESSED_FRAME)
		return false;
	if (HT_HAS_LINK_REGISTER && ht_unlikely(rule.kind == HT_RULE_GUESS))
		return leave_guessed_frame(walker, step);
	for (size_t i = 0; ht_unlikely(i < layout->load_count); i++) {
		if (!load(walker, cfa, &cfa))
			return false;
		cfa += (uintptr_t)(intptr_t)layout->after_load[i];
	}
	if (ht_unlikely(cfa <= step->sp) && ++walker->switches > MAX_STACK_SWITCHES)
		return false;
	step[1].sp = cfa;
	uintptr_t ip = 0;
	if (ht_likely(rule.kind < HT_RULE_UNUSUAL)
		    ? !load(walker, cfa - ht_rule_gap(rule) - sizeof(ip), &ip)
		    : !find_register(walker, step + 1, HT_IP, &ip))
		return false;
	step[1].ip = ht_without_signature(ip);
	/* That is no return address, but 1 will be subtracted as if it were. */
	if (rule.kind == HT_RULE_SIGNAL)
		step[1].ip = ht_place_without_detour(step[1].ip) + 1;
	return true;
}

static HT_INLINE enum walk_result take_step(struct frame_walker *walker)
{
	struct ht_general_step *step = walker->step++;
	union ht_rule rule = ht_rule_for(step->ip);
	step->rule = rule.bits;
	step->base = step->sp;
	if (ht_unlikely(!rule.layout)) {
		walker->needs_libunwind |= rule.kind != HT_RULE_OUTERMOST;
		return end_at(walker, 0);
	}
	unsigned base = layout_of(step)->base;
	bool has_base = base == HT_SP || find_register(walker, step, base, &step->base);
	bool has_left = has_base && leave_frame(walker, step);
	if (ht_likely(has_left && step[1].ip >= PAGE_BYTES))
		return WALK_GOES_ON;

	/* No check can tell whether a load that has failed would fail again. */
	walker->is_reusable = has_left || (has_base && rule.kind == HT_RULE_GUESS);
	walker->last_step_failed = !has_left;
	if (rule.kind == HT_RULE_GUESS)
		return end_at(walker, ht_marker_frame(HT_CUT_NO_UNWIND_TABLE));
	return end_at(walker, has_left && !step[1].ip ? 0 : ht_marker_frame(HT_CUT_UNREADABLE));
}

static HT_INLINE enum walk_result walk(struct frame_walker *walker, bool may_grow)
{
	struct ht_general_cache *cache = walker->cache;
	const struct ht_known_frame *frames = cache->frames;
	const struct ht_general_step *last = cache->steps + cache->capacity - 1;
	walker->known = cache->frames + cache->depth;
	walker->step = cache->steps;
	walker->step->sp = ht_caller_sp(walker->caller);
	walker->step->ip = ht_caller_ip(walker->caller);
	walker->switches = 0;
	walker->is_reusable = true;
	walker->needs_libunwind = walker->last_step_failed = false;

	enum walk_result result = WALK_GOES_ON;
	while (result == WALK_GOES_ON) {
		const struct ht_general_step *step = walker->step;
		/* Known frames below this one have returned since. */
		while (walker->known != frames && walker->known->sp < step->sp)
			walker->known--;
		if (walker->known->sp == step->sp && walker->known->ip == step->ip &&
		    can_reuse(walker))
			return walker->known - frames <= last - step ? WALK_DONE : WALK_NEEDS_ROOM;
		if (ht_unlikely(step == last))
			return may_grow ? WALK_NEEDS_ROOM
					: end_at(walker, ht_marker_frame(HT_CUT_TOO_DEEP));
		result = take_step(walker);
	}
	return result;
}

static HT_INLINE void add_check(struct frame_walker *walker, struct ht_known_frame *frame,
				uintptr_t slot, uintptr_t value)
{
	walker->cache->checks[frame->check_count++] =
		(struct ht_cached_frame){ .slot = (const uintptr_t *)slot, .ip = value };
	frame->leaves_own_stack |= !is_on_own_stack(walker->stack, slot);
}

/*
 * `frame` starts as a copy of its caller. What the step saves is no longer needed in a register,
 * and is checked in memory. Checks run from the last to the first, and are added in such an order
 * that none reads what a walk would not have reached.
 */
static HT_INLINE void add_checks(struct frame_walker *walker, struct ht_known_frame *frame,
				 const struct ht_general_step *step)
{
	const struct ht_frame_layout *layout = layout_of(step);
	uintptr_t *values = walker->needed, moved[HT_REGISTERS];
	ht_register_bits moved_to = 0;
	if (HT_HAS_LINK_REGISTER && ht_unlikely(rule_of(step).kind == HT_RULE_GUESS)) {
		/* leave_guessed_frame() has used the saved bp. */
		frame->needs |= ht_register_bit(HT_BP);
		values[HT_BP] = *(const uintptr_t *)step->base;
	}
	values[HT_IP] = step[1].ip - (rule_of(step).kind == HT_RULE_SIGNAL);
	for (uint64_t left = (frame->needs | ht_register_bit(HT_IP)) & layout->saved; left;
	     left &= left - 1) {
		int number = __builtin_ctzll(left);
		struct ht_register_save save = layout->saves[number];
		if (ht_likely(save.kind != HT_SAVED_IN_REGISTER)) {
			add_check(walker, frame, slot_of(step, save), values[number]);
		} else {
			moved[save.offset] = values[number];
			moved_to |= ht_register_bit(save.offset);
		}
	}
	frame->needs = (ht_register_bits)((frame->needs & ~layout->saved) | moved_to);
	for (; ht_unlikely(moved_to); moved_to &= moved_to - 1)
		values[__builtin_ctz(moved_to)] = moved[__builtin_ctz(moved_to)];

	for (size_t count = layout->load_count; ht_unlikely(count); count--) {
		uintptr_t slot = step->base + (uintptr_t)(intptr_t)rule_of(step).cfa_offset;
		for (size_t i = 0; i + 1 < count; i++)
			slot = *(const uintptr_t *)slot +
			       (uintptr_t)(intptr_t)layout->after_load[i];
		add_check(walker, frame, slot, *(const uintptr_t *)slot);
	}
}

/* Puts the walked frames on top of the reused ones. Returns false if their checks do not fit. */
static HT_INLINE bool push_steps(struct frame_walker *walker)
{
	struct ht_general_cache *cache = walker->cache;
	struct ht_known_frame *to = walker->known, frame = *to;
	const size_t most_checks = cache->capacity * HT_CHECKS_PER_FRAME - MOST_CHECKS_OF_A_FRAME;
	bool fits = true, has_caller = !walker->last_step_failed;
	for (const struct ht_general_step *step = walker->step; step-- != cache->steps;) {
		union ht_rule rule = rule_of(step);
		fits &= frame.check_count <= most_checks;
		if (ht_likely(rule.layout && fits)) {
			if (ht_likely(has_caller))
				add_checks(walker, &frame, step);
			unsigned base = layout_of(step)->base;
			if (base != HT_SP) {
				frame.needs |= ht_register_bit(base);
				walker->needed[base] = step->base;
			}
			frame.needed_values = digest(frame.needs, walker->needed);
		}
		has_caller = true;
		frame.is_unusual |=
			rule.kind != HT_RULE_OUTERMOST && !ht_is_rule_for_inline_walk(rule);
		frame.sp = step->sp;
		frame.ip = step->ip;
		*++to = frame;
	}
	cache->depth = (uint32_t)(to - cache->frames);
	return fits;
}

static void empty_cache(struct ht_general_cache *cache)
{
	static const uintptr_t zero;
	cache->depth = 0;
	cache->frames->sp = 0;
	/* These pass, so that a group of checks may reach back before the first real one. */
	for (size_t i = 0; i < HT_CHECK_GROUP; i++)
		cache->checks[i] = (struct ht_cached_frame){ .slot = &zero };
}

static HT_COLD void use_first_arrays(struct ht_stack_cache *stack)
{
	struct ht_general_cache *cache = &stack->general;
	cache->steps = stack->first_general_steps;
	cache->frames = cache->first_frames;
	cache->checks = cache->first_checks;
	empty_cache(cache);
	cache->capacity = HT_FIRST_FRAME_CAPACITY;
}

/* Empties the cache, whether or not it succeeds. Pages that stay unused cost no memory. */
static HT_COLD bool grow(struct ht_general_cache *cache)
{
	const size_t frame_bytes = sizeof(*cache->steps) + sizeof(*cache->frames) +
				   HT_CHECKS_PER_FRAME * sizeof(*cache->checks);
	size_t capacity = cache->capacity * 4;
	ht_signal_mask signals = ht_block_signals();
	struct ht_general_step *steps =
		capacity <= MAX_CAPACITY ? ht_map(capacity * frame_bytes) : NULL;
	if (steps) {
		if (cache->frames != cache->first_frames)
			ht_unmap(cache->steps, cache->capacity * frame_bytes);
		cache->capacity = capacity;
		cache->steps = steps;
		cache->frames = (struct ht_known_frame *)(steps + capacity);
		cache->checks = (struct ht_cached_frame *)(cache->frames + capacity);
	}
	empty_cache(cache);
	ht_restore_signals(signals);
	return steps != NULL;
}

/* Makes the cached stack the ring's previous one. Its frames below level `same` already are. */
static HT_INLINE uint32_t send_whole(struct ht_stack_cache *stack, uint32_t same)
{
	struct ht_general_cache *cache = &stack->general;
	const uint32_t shift = cache->frames->ip != 0; /* A marker takes a level of its own. */
	const struct ht_known_frame *from = cache->frames - shift;
	struct ht_cached_frame *to = ht_stack_frames(stack);
	uint32_t depth = cache->depth + shift, kept = same ? same - 1 + shift : 0;
	for (uint32_t level = kept + 1; level <= depth; level++) {
		kept += kept + 1 == level && level <= stack->depth &&
			to[level].ip == from[level].ip;
		to[level] = (struct ht_cached_frame){ .ip = from[level].ip };
	}
	stack->depth = depth;
	cache->sent = cache->depth + 1;
	cache->outer_count = 0;
	return kept;
}

static __attribute__((noinline)) uint32_t send_both_ends(struct ht_stack_cache *stack,
							 size_t reused)
{
	struct ht_general_cache *cache = &stack->general;
	const struct ht_known_frame *frames = cache->frames, *innermost = frames + cache->depth;
	size_t count = ht_deep_stack_inner_frames(&innermost->ip, -FRAME_STRIDE);
	for (size_t i = 0; i < count; i++)
		stack->addresses[i] = (innermost - i)->ip;
	if (frames->ip != ht_marker_frame(HT_CUT_TOO_DEEP)) {
		if (!cache->outer_count || reused < HT_MAX_FRAMES)
			cache->outer_count =
				(uint32_t)ht_deep_stack_outer_frames(&frames[1].ip, FRAME_STRIDE);
		stack->addresses[count++] = ht_marker_frame(HT_GAP_TOO_DEEP);
		for (size_t level = cache->outer_count; level; level--)
			stack->addresses[count++] = frames[level].ip;
	}
	if (frames->ip)
		stack->addresses[count++] = frames->ip;
	cache->sent = 0;
	return ht_stack_replace(stack, count);
}

/*
 * A change from one walk to the other costs a walk of the whole stack. So after an unusual stack,
 * this one stays in use until it has wasted about that much on usual ones.
 */
static HT_INLINE void choose_next_walk(struct ht_stack_cache *stack)
{
	struct ht_general_cache *cache = &stack->general;
	const struct ht_known_frame *innermost = cache->frames + cache->depth;
	if (innermost->is_unusual || innermost->leaves_own_stack || cache->depth > HT_MAX_FRAMES) {
		uint32_t depth = cache->depth < HT_MAX_FRAMES ? cache->depth : HT_MAX_FRAMES;
		cache->stays_for = depth / FRAMES_PER_CALL + 2;
		atomic_store_explicit(&stack->fast_size, 0, memory_order_relaxed);
	} else if (!cache->stays_for || !--cache->stays_for) {
		cache->sent = 0;
	}
}

static HT_COLD uint32_t walk_by_libunwind(struct ht_stack_cache *stack, ht_caller caller)
{
	stack->general.depth = stack->general.sent = stack->general.stays_for = 0;
	return ht_stack_replace(stack,
				ht_walk_without_rules(ht_caller_ip(caller), ht_caller_sp(caller),
						      stack->addresses, HT_MAX_FRAMES + 2));
}

uint32_t ht_general_walk(struct ht_stack_cache *stack, ht_caller caller)
{
	struct ht_general_cache *cache = &stack->general;
	if (ht_unlikely(!cache->capacity))
		use_first_arrays(stack);
	uint32_t epoch = atomic_load_explicit(&ht_rules_epoch, memory_order_relaxed);
	if (ht_unlikely(cache->rules_epoch != epoch)) {
		cache->rules_epoch = epoch;
		cache->own.caller_place = cache->depth = 0;
	}

	struct frame_walker walker; /* Not zeroed, since its arrays are large. */
	walker.stack = stack;
	walker.cache = cache;
	walker.caller = caller;
	walker.has_located_own_frames = false;
	ht_capture_registers(walker.captured);
	trust_around(&walker, (uintptr_t)ht_caller_slot(caller));
	for (bool may_grow = true;; may_grow = grow(cache)) {
		enum walk_result result = walk(&walker, may_grow);
		if (ht_unlikely(result == WALK_NEEDS_LIBUNWIND))
			return walk_by_libunwind(stack, caller);
		if (ht_likely(result == WALK_DONE && push_steps(&walker)))
			break;
		if (!may_grow) {
			walker.is_reusable = false;
			break;
		}
	}

	uint32_t reused = (uint32_t)(walker.known - cache->frames);
	uint32_t same = !reused ? 0 : reused < cache->sent ? reused + 1 : cache->sent;
	uint32_t kept = ht_likely(cache->depth <= HT_MAX_FRAMES) ? send_whole(stack, same)
								 : send_both_ends(stack, reused);
	choose_next_walk(stack);
	if (ht_unlikely(!walker.is_reusable))
		cache->depth = 0;
	return kept;
}
