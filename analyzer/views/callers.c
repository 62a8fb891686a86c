#include "analyzer/views/callers.h"

void ht_share_table_add(struct ht_share_table *table, uint32_t row, uint32_t span, int64_t amount)
{
	uint32_t number = ht_index_map_get(&table->indices, ht_pair(row, span));
	if (!number) {
		ht_push(&table->shares, (struct ht_row_share){ row, { .span = span } });
		number = (uint32_t)table->shares.count;
		ht_map_put(&table->indices, ht_pair(row, span), number);
	}
	table->shares.items[number - 1].share.amount += amount;
}

static int by_row_and_amount(const void *a, const void *b, void *context)
{
	(void)context;
	const struct ht_row_share *left = a, *right = b;
	int order = ht_compare(left->row, right->row);
	order = order ? order : ht_compare(llabs(right->share.amount), llabs(left->share.amount));
	return order ? order : ht_compare(left->share.span, right->share.span);
}

void ht_share_table_sort(struct ht_share_table *table)
{
	size_t kept = 0;
	ht_for_each (entry, &table->shares)
		if (entry->share.amount)
			table->shares.items[kept++] = *entry;
	table->shares.count = kept;
	ht_sort(&table->shares, by_row_and_amount, NULL);
	for (size_t i = 1; i < kept; i++) {
		struct ht_row_share *entry = &table->shares.items[i];
		if (entry->row == entry[-1].row)
			entry->share.has_rivals = entry[-1].share.has_rivals = true;
	}
}

void ht_share_table_deinit(struct ht_share_table *table)
{
	free(table->shares.items);
	ht_index_map_deinit(&table->indices);
}

uint32_t ht_next_caller(const struct ht_folding *folding, struct ht_ascent *ascent, uint32_t callee)
{
	/* If a script led here, its functions tell more than those of the engine that ran it. */
	struct ht_ascent trial = *ascent;
	bool has_script = (folding->span_flags & HT_SPAN_IS_SCRIPT) &&
			  ((ht_span_at(folding, callee)->flags & HT_SPAN_IS_SCRIPT) ||
			   ht_ascend_to_script(folding, &trial));
	uint32_t caller;
	do
		caller = has_script ? ht_ascend_to_script(folding, ascent)
				    : ht_ascend_to_known_code(folding, ascent);
	while (caller && caller == callee);
	return caller;
}

/* A stack on its way outwards. It drops out where it leaves the path of its row's largest callers.
 */
struct caller_climber {
	const struct ht_stack_share *stack;
	struct ht_ascent ascent;
	uint32_t span;
};

/* `level` is an index into the contexts' callers, or -1 for `via`. */
static void keep_largest(struct ht_share_table *table, struct ht_site_context *contexts, int level)
{
	ht_share_table_sort(table);
	for (size_t i = table->shares.count; i-- > 0;) {
		struct ht_site_context *context = &contexts[table->shares.items[i].row];
		*(level < 0 ? &context->via : &context->callers[level]) =
			table->shares.items[i].share;
	}
	ht_share_table_deinit(table);
	*table = (struct ht_share_table){ 0 };
}

void ht_find_contexts(struct ht_folding *folding, const struct ht_stack_shares *stacks,
		      struct ht_site_context *ret)
{
	struct ht_share_table table = { 0 };
	HT_ARRAY(struct caller_climber) climbers = { 0 };
	ht_for_each (stack, stacks) {
		struct caller_climber climber = { .stack = stack };
		climber.span = ht_folding_site(folding, stack->trace, &climber.ascent);
		ht_share_table_add(
			&table, stack->row,
			ht_folding_via(folding, stack->trace, climber.span, climber.ascent),
			stack->amount);
		ht_push(&climbers, climber);
	}
	keep_largest(&table, ret, -1);
	for (int level = 0; level < HT_SITE_CALLERS; level++) {
		ht_for_each (climber, &climbers) {
			const struct ht_stack_share *stack = climber->stack;
			if (level && climber->span != ret[stack->row].callers[level - 1].span)
				climber->span = 0;
			if (!climber->span)
				continue;
			climber->span = ht_next_caller(folding, &climber->ascent, climber->span);
			ht_share_table_add(&table, stack->row, climber->span, stack->amount);
		}
		keep_largest(&table, ret, level);
	}
	free(climbers.items);
}
