#include "preload/shim/unwind/x86_64/walk.h"

#include <sys/ucontext.h>

enum {
	PAGE_BYTES = 4096
};

_Atomic bool ht_has_met_signal_frame;

struct frame_walker {
	struct ht_stack_cache *stack;
	uintptr_t ip;
	uintptr_t sp;
	uintptr_t bp;
	uintptr_t trusted_low; /* The readable range that the last load fell in. */
	uintptr_t trusted_size;
};

static void trust_around(struct frame_walker *walker, uintptr_t address)
{
	const struct ht_stack_cache *stack = walker->stack;
	uintptr_t page = address & ~(uintptr_t)(PAGE_BYTES - 1);
	bool is_own_stack = address - stack->bounds.low < stack->bounds.size;
	walker->trusted_low = page;
	walker->trusted_size =
		is_own_stack ? stack->bounds.low + stack->bounds.size - page : PAGE_BYTES;
}

/* Probes first, since a fiber's or a handler's stack may end anywhere, and a rule may be wrong. */
static HT_INLINE bool load(struct frame_walker *walker, uintptr_t address, uintptr_t *value)
{
	if (address - walker->trusted_low >= walker->trusted_size || address % sizeof(address)) {
		if (!ht_stack_can_read(walker->stack, address))
			return false;
		trust_around(walker, address);
	}
	*value = *(const uintptr_t *)address;
	return true;
}

static bool leave_signal_frame(struct frame_walker *walker)
{
	uintptr_t saved = walker->sp + offsetof(ucontext_t, uc_mcontext.gregs);
	if (!load(walker, saved + REG_RBP * sizeof(greg_t), &walker->bp) ||
	    !load(walker, saved + REG_RSP * sizeof(greg_t), &walker->sp) ||
	    !load(walker, saved + REG_RIP * sizeof(greg_t), &walker->ip))
		return false;
	walker->ip++; /* This is no return address, but 1 will be subtracted as if it were. */
	return true;
}

static bool leave_frame(struct frame_walker *walker, union ht_rule rule)
{
	uintptr_t cfa = (rule.kind == HT_RULE_SP ? walker->sp : walker->bp) + rule.cfa_offset;
	uintptr_t bp_slot = rule.bp_offset ? cfa + rule.bp_offset : 0;
	if (rule.kind == HT_RULE_SIGNAL)
		return leave_signal_frame(walker);
	if (rule.kind == HT_RULE_GUESS && walker->bp - walker->sp > HT_LARGEST_GUESSED_FRAME)
		return false;
	if (rule.kind == HT_RULE_REALIGNED) {
		bp_slot = walker->bp;
		if (!load(walker, cfa, &cfa))
			return false;
	}
	/* Only a frame that keeps the old stack pointer in rbp can have switched stacks. */
	if (cfa <= walker->sp && rule.kind != HT_RULE_BP)
		return false;
	walker->sp = cfa;
	return (!bp_slot || load(walker, bp_slot, &walker->bp)) &&
	       load(walker, cfa - sizeof(cfa), &walker->ip);
}

size_t ht_walk_any_stack(struct ht_stack_cache *stack, ht_caller caller)
{
	struct frame_walker walker = {
		stack, ht_caller_ip(caller), ht_caller_sp(caller), ht_caller_bp(caller), 0, 0
	};
	trust_around(&walker, (uintptr_t)caller.frame);

	size_t count = 0;
	while (count <= HT_MAX_FRAMES) {
		stack->addresses[count++] = walker.ip;
		union ht_rule rule = ht_rule_find(ht_rule_table(), walker.ip);
		if (rule.kind == HT_RULE_UNKNOWN)
			rule = ht_rule_learn(walker.ip);
		if (rule.kind == HT_RULE_OUTERMOST)
			break;
		if (rule.kind == HT_RULE_SIGNAL && !ht_has_met_signal_frame)
			ht_has_met_signal_frame = true;
		if (rule.kind == HT_RULE_OTHER)
			return ht_walk_without_rules(ht_caller_ip(caller), ht_caller_sp(caller),
						     stack->addresses, HT_MAX_FRAMES + 2);
		bool has_caller = leave_frame(&walker, rule);
		if (has_caller && !walker.ip && rule.kind != HT_RULE_GUESS)
			break;
		if (!has_caller || walker.ip < PAGE_BYTES) {
			stack->addresses[count++] = HT_CUT_FRAME;
			break;
		}
	}
	return count;
}
