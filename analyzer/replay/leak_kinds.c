#include "analyzer/replay/leak_kinds.h"

#include <sys/param.h>

static void suppress_unreachable(struct ht_profile *profile, struct ht_amount *amount)
{
	profile->totals.suppressed_unreachable_bytes += amount->bytes;
	*amount = (struct ht_amount){ 0 };
}

/* What a stack has left, for the rules to take from. */
struct stack_leaks {
	struct ht_stack *stack;
	struct ht_loss *loss;
	struct ht_amount reachable;
	bool are_kinds_known; /* The scan tells of which kinds the leaked bytes are. */
};

/* Returns the bytes taken. */
static int64_t suppress_leaked(struct ht_profile *profile, struct ht_stack *stack,
			       struct ht_amount amount)
{
	int64_t bytes = MIN(amount.bytes, stack->costs.of[HT_COST_LEAKED]);
	int64_t blocks = MIN(amount.blocks, stack->blocks.live);
	stack->costs.of[HT_COST_LEAKED] -= bytes;
	stack->blocks.live -= blocks;
	profile->totals.costs.of[HT_COST_LEAKED] -= bytes;
	profile->totals.blocks.live -= blocks;
	profile->totals.suppressed_bytes += bytes;
	return bytes;
}

/* Returns the bytes to credit the rule with. */
static int64_t suppress_kinds(struct ht_profile *profile, struct stack_leaks *leaks, unsigned kinds)
{
	struct ht_amount taken = { 0 };
	if (kinds & HT_LEAK_DIRECT) {
		ht_amount_add(&taken, leaks->loss->direct, 1);
		suppress_unreachable(profile, &leaks->loss->direct);
	}
	if (kinds & HT_LEAK_INDIRECT) {
		ht_amount_add(&taken, leaks->loss->indirect, 1);
		suppress_unreachable(profile, &leaks->loss->indirect);
	}
	if (profile->is_windowed)
		return taken.bytes;
	if (!leaks->are_kinds_known)
		taken = (struct ht_amount){ INT64_MAX, INT64_MAX };
	else if (kinds & HT_LEAK_REACHABLE)
		ht_amount_add(&taken, leaks->reachable, 1);
	return suppress_leaked(profile, leaks->stack, taken);
}

static bool is_scanned_at_exit(const struct ht_profile *profile)
{
	ht_for_each (attempt, &profile->scans.attempts)
		if (attempt->is_used && attempt->cause == HT_SCAN_AT_EXIT)
			return true;
	return false;
}

static unsigned kinds_left(const struct ht_profile *profile, const struct stack_leaks *leaks)
{
	unsigned kinds = (leaks->loss->direct.blocks ? HT_LEAK_DIRECT : 0) |
			 (leaks->loss->indirect.blocks ? HT_LEAK_INDIRECT : 0);
	if (profile->is_windowed ||
	    !(leaks->stack->blocks.live || leaks->stack->costs.of[HT_COST_LEAKED]))
		return kinds;
	if (!leaks->are_kinds_known)
		return HT_ALL_LEAKS;
	return kinds | (leaks->reachable.blocks ? HT_LEAK_REACHABLE : 0);
}

/* `uses` has an entry for each rule. */
static void try_rules(struct ht_profile *profile, struct ht_stack_matcher *matcher,
		      const struct ht_stack_rules *rules, struct stack_leaks *leaks,
		      struct ht_suppression_use *uses)
{
	unsigned left = kinds_left(profile, leaks);
	if (left)
		ht_stack_matcher_load(matcher, leaks->stack->trace);
	for (size_t i = 0; left && i < rules->rules.count; i++) {
		const struct ht_stack_rule *rule = &rules->rules.items[i];
		if (!(rule->kinds & left) || !ht_stack_matcher_try(matcher, rule))
			continue;
		uses[i].stacks++;
		uses[i].bytes += suppress_kinds(profile, leaks, rule->kinds & left);
		left &= ~rule->kinds & kinds_left(profile, leaks);
	}
}

static void apply_stack_rules(struct ht_suppressor *suppressor, const struct ht_stack_rules *rules)
{
	struct ht_profile *profile = suppressor->profile;
	struct ht_stack_matcher *matcher =
		ht_stack_matcher_create(rules, &profile->table, &suppressor->aliases);
	HT_AUTO_FREE struct ht_suppression_use *uses =
		ht_new(struct ht_suppression_use, rules->rules.count);
	bool are_kinds_known = is_scanned_at_exit(profile);
	ht_for_each (stack, &profile->stacks) {
		struct ht_loss none = { 0 };
		struct ht_loss *loss =
			stack->loss ? &profile->stacks.losses.items[stack->loss - 1] : &none;
		int64_t leaked = stack->costs.of[HT_COST_LEAKED];
		struct stack_leaks leaks = {
			stack,
			loss,
			{ MAX(leaked - loss->direct.bytes - loss->indirect.bytes, 0),
			  MAX(stack->blocks.live - loss->direct.blocks - loss->indirect.blocks,
			      0) },
			are_kinds_known
		};
		try_rules(profile, matcher, rules, &leaks, uses);
		if (leaked && !stack->costs.of[HT_COST_LEAKED])
			ht_map_put(&suppressor->late_traces, stack->trace, 1);
	}
	ht_stack_matcher_destroy(matcher);
	for (size_t i = 0; i < rules->rules.count; i++) {
		if (!uses[i].stacks)
			continue;
		uses[i].is_named = true;
		uses[i].pattern = ht_intern_printable(&profile->table.strings,
						      ht_slice_of(rules->rules.items[i].name));
		ht_push(&profile->suppressions, uses[i]);
	}
}

/* A `leak:` line is for every kind. Outside a time window, it has been credited already. */
static void apply_patterns(struct ht_suppressor *suppressor)
{
	struct ht_profile *profile = suppressor->profile;
	ht_for_each (loss, &profile->stacks.losses) {
		uint16_t rule =
			ht_suppressor_rule(suppressor, profile->stacks.items[loss->stack].trace);
		if (!rule)
			continue;
		if (profile->is_windowed) {
			profile->suppressions.items[rule - 1].stacks++;
			profile->suppressions.items[rule - 1].bytes +=
				loss->direct.bytes + loss->indirect.bytes;
		}
		suppress_unreachable(profile, &loss->direct);
		suppress_unreachable(profile, &loss->indirect);
	}
}

static bool has_direct_loss(const struct ht_profile *profile)
{
	ht_for_each (loss, &profile->stacks.losses)
		if (loss->direct.blocks)
			return true;
	return false;
}

void ht_suppress_by_kind(struct ht_suppressor *suppressor, const struct ht_stack_rules *rules)
{
	struct ht_profile *profile = suppressor->profile;
	bool had_direct_loss = has_direct_loss(profile);
	apply_patterns(suppressor);
	if (rules->rules.count)
		apply_stack_rules(suppressor, rules);
	/* Each indirect block lies below a direct one. Which one is known only if all are gone. */
	if (had_direct_loss && !has_direct_loss(profile))
		ht_for_each (loss, &profile->stacks.losses)
			suppress_unreachable(profile, &loss->indirect);
}
