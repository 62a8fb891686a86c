/*
 * The figures of each stack. There may be millions of stacks, and few have unreachable blocks, so
 * those figures are kept beside them. The functions here give all of them together.
 */
#pragma once

#include "analyzer/base/alloc.h"
#include "analyzer/profile/costs.h"

/* A trace from which something was allocated, with the costs of those allocations. */
struct ht_stack {
	struct {
		int64_t of[HT_EVENT_COST_COUNT];
	} costs;
	struct {
		int64_t at_peak;
		int64_t live;
	} blocks;
	uint32_t trace;
	union {
		uint32_t peak_epoch; /* During the replay: see replay/ledger.h. */
		uint32_t loss;	     /* After it: an index into the losses plus 1, or 0. */
	};
};

/* The unreachable blocks of one stack. */
struct ht_loss {
	struct ht_amount direct;
	struct ht_amount indirect;
	uint32_t stack;
};

struct ht_stacks {
	struct ht_stack *items;
	size_t count;
	size_t capacity;
	HT_ARRAY(struct ht_loss) losses;
};

void ht_stacks_deinit(struct ht_stacks *stacks);
/* Adds to the unreachable blocks of the stack that loss.stack names. */
void ht_stacks_add_loss(struct ht_stacks *stacks, struct ht_loss loss, int sign);

static inline struct ht_loss ht_stack_loss(const struct ht_stacks *stacks,
					   const struct ht_stack *stack)
{
	return stack->loss ? stacks->losses.items[stack->loss - 1] : (struct ht_loss){ 0 };
}

HT_ALWAYS_INLINE int64_t ht_stack_cost(const struct ht_stacks *stacks, const struct ht_stack *stack,
				       enum ht_cost cost)
{
	if (cost != HT_COST_UNREACHABLE)
		return stack->costs.of[cost];
	struct ht_loss loss = ht_stack_loss(stacks, stack);
	return loss.direct.bytes + loss.indirect.bytes;
}

HT_ALWAYS_INLINE void ht_costs_add_stack(struct ht_costs *sum, const struct ht_stacks *stacks,
					 const struct ht_stack *stack)
{
	for (int cost = 0; cost < HT_EVENT_COST_COUNT; cost++)
		sum->of[cost] += stack->costs.of[cost];
	if (ht_unlikely(stack->loss))
		sum->of[HT_COST_UNREACHABLE] += ht_stack_cost(stacks, stack, HT_COST_UNREACHABLE);
}

HT_ALWAYS_INLINE void ht_block_counts_add_stack(struct ht_block_counts *sum,
						const struct ht_stacks *stacks,
						const struct ht_stack *stack)
{
	sum->at_peak += stack->blocks.at_peak;
	sum->live += stack->blocks.live;
	if (ht_likely(!stack->loss))
		return;
	struct ht_loss loss = ht_stack_loss(stacks, stack);
	sum->unreachable += loss.direct.blocks + loss.indirect.blocks;
	ht_amount_add(&sum->indirect, loss.indirect, 1);
}

static inline struct ht_costs ht_stack_costs(const struct ht_stacks *stacks,
					     const struct ht_stack *stack)
{
	struct ht_costs costs = { 0 };
	ht_costs_add_stack(&costs, stacks, stack);
	return costs;
}
