/* What stands on either side of a site: its largest callers, and the function that it allocates
 * through. */
#pragma once

#include "analyzer/fold/blame.h"

enum {
	HT_SITE_CALLERS = 2
};

/* A span with its part of some amount. Span 0 stands for none. */
struct ht_span_share {
	uint32_t span;
	int64_t amount;
	bool has_rivals; /* Other spans have a part too. */
};

struct ht_site_context {
	struct ht_span_share via;
	/* The largest caller, and then the largest caller of that one. */
	struct ht_span_share callers[HT_SITE_CALLERS];
};

struct ht_row_share {
	uint32_t row;
	struct ht_span_share share;
};

/* Adds up amounts by span, for several rows at once. Zero-initialise it. */
struct ht_share_table {
	HT_ARRAY(struct ht_row_share) shares;
	struct ht_index_map indices; /* By row and span: an index plus 1. */
};

void ht_share_table_add(struct ht_share_table *table, uint32_t row, uint32_t span, int64_t amount);
/* Orders the shares by row, with the largest first in each. Nothing may be added after this. */
void ht_share_table_sort(struct ht_share_table *table);
void ht_share_table_deinit(struct ht_share_table *table);

/* One stack's part of the amount in a row of a report. */
struct ht_stack_share {
	uint32_t row;
	uint32_t trace;
	int64_t amount;
};

struct ht_stack_shares {
	struct ht_stack_share *items;
	size_t count;
	size_t capacity;
};

/* Fills ret, which has an entry for each row. The stacks of a row must have the same site. */
void ht_find_contexts(struct ht_folding *folding, const struct ht_stack_shares *stacks,
		      struct ht_site_context *ret);

/* Returns the next caller that is worth showing, or 0. `callee` is the span that it calls. */
uint32_t ht_next_caller(const struct ht_folding *folding, struct ht_ascent *ascent,
			uint32_t callee);
