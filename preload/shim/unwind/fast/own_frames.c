#include "preload/shim/unwind/fast/own_frames.h"

#include "preload/shim/unwind/fast/walk.h"

/* These frames have fixed sizes, so the same return addresses mean the same places. */
static bool is_as_before(const struct ht_own_frames *own, const uintptr_t *origin)
{
	for (uint32_t i = 0; i < own->count; i++)
		if (!ht_is_same_address(origin[own->returns[i].place], own->returns[i].ip))
			return false;
	return true;
}

static bool note_saves(struct ht_own_frames *own, const struct ht_frame_layout *layout,
		       intptr_t end_place)
{
	for (ht_register_bits left = (ht_register_bits)layout->saved; left; left &= left - 1) {
		int number = __builtin_ctz(left);
		if (layout->saves[number].kind != HT_SAVED_AT_CFA)
			return false;
		own->register_places[number] =
			end_place + layout->saves[number].offset / (intptr_t)sizeof(uintptr_t);
	}
	own->saved |= layout->saved;
	return true;
}

static __attribute__((noinline)) bool unwind(struct ht_own_frames *own, const uintptr_t *captured,
					     intptr_t caller_place)
{
	const uintptr_t *origin = (const uintptr_t *)captured[HT_SP], *sp = origin;
	own->caller_place = own->count = own->saved = 0;
	for (uintptr_t ip = captured[HT_IP]; sp - origin != caller_place; own->count++) {
		union ht_rule rule = ht_rule_for(ip);
		if (rule.kind > HT_RULE_BP || !rule.layout || own->count == HT_MAX_OWN_FRAMES)
			return false;
		uintptr_t base = rule.kind == HT_RULE_SP
					 ? (uintptr_t)sp
					 : ht_own_frames_register(own, captured, HT_BP);
		sp = (const uintptr_t *)(base + rule.cfa_offset);
		const uintptr_t *end_of_saves = sp - ht_rule_gap(rule) / sizeof(*sp);
		if (!note_saves(own, &ht_layouts[rule.layout], end_of_saves - origin))
			return false;
		own->returns[own->count].place = end_of_saves - 1 - origin;
		own->returns[own->count].ip = ip = ht_without_signature(end_of_saves[-1]);
	}
	own->count--; /* The last one leads into the program, and makes no difference here. */
	own->caller_place = caller_place;
	return true;
}

bool ht_own_frames_locate(struct ht_own_frames *own, const uintptr_t captured[HT_REGISTERS],
			  ht_caller caller)
{
	const uintptr_t *origin = (const uintptr_t *)captured[HT_SP];
	intptr_t caller_place = (const uintptr_t *)ht_caller_sp(caller) - origin;
	return (own->caller_place == caller_place && is_as_before(own, origin)) ||
	       unwind(own, captured, caller_place);
}
