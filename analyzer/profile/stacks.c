#include "analyzer/profile/stacks.h"

void ht_stacks_deinit(struct ht_stacks *stacks)
{
	free(stacks->items);
	free(stacks->losses.items);
}

void ht_stacks_add_loss(struct ht_stacks *stacks, struct ht_loss loss, int sign)
{
	struct ht_stack *stack = &stacks->items[loss.stack];
	if (!stack->loss) {
		ht_push(&stacks->losses, (struct ht_loss){ .stack = loss.stack });
		stack->loss = (uint32_t)stacks->losses.count;
	}
	struct ht_loss *sum = &stacks->losses.items[stack->loss - 1];
	ht_amount_add(&sum->direct, loss.direct, sign);
	ht_amount_add(&sum->indirect, loss.indirect, sign);
}
