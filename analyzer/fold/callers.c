#include "analyzer/fold/callers.h"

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

static bool is_same_path(const struct ht_call_path *a, const struct ht_call_path *b)
{
	return a->row == b->row && !memcmp(&a->route, &b->route, sizeof(a->route));
}

void ht_call_paths_add(struct ht_call_paths *paths, uint32_t row, const struct ht_route *route,
		       const struct ht_costs *costs)
{
	struct ht_call_path path = { .row = row, .route = *route };
	uint64_t key = ht_route_hash(route) ^ ht_hash_word(row);
	uint32_t number;
	while ((number = ht_index_map_get(&paths->by_hash, key)) &&
	       !is_same_path(&paths->items[number - 1], &path))
		key++;
	if (!number) {
		ht_push(paths, path);
		ht_map_put(&paths->by_hash, key, number = (uint32_t)paths->count);
	}
	ht_costs_add(&paths->items[number - 1].costs, costs, 1);
}

void ht_call_paths_deinit(struct ht_call_paths *paths)
{
	free(paths->items);
	ht_index_map_deinit(&paths->by_hash);
}

struct row_share {
	uint32_t row;
	struct ht_span_share share;
};

/* `level` is an index into the contexts' callers, or -1 for `via`. */
static void find_largest(const struct ht_call_paths *paths, enum ht_cost cost, int level,
			 struct ht_site_context *contexts)
{
	HT_ARRAY(struct row_share) shares = { 0 };
	struct ht_index_map indices = { 0 }; /* By row and span: an index plus 1. */
	ht_for_each (path, paths) {
		if (level > 0 &&
		    path->route.callers[level - 1] != contexts[path->row].callers[level - 1].span)
			continue;
		uint32_t span = level < 0 ? path->route.via : path->route.callers[level];
		if (!ht_index_map_get(&indices, ht_pair(path->row, span))) {
			ht_push(&shares, (struct row_share){ path->row, { .span = span } });
			ht_map_put(&indices, ht_pair(path->row, span), shares.count);
		}
		shares.items[ht_index_map_get(&indices, ht_pair(path->row, span)) - 1]
			.share.amount += path->costs.of[cost];
	}
	ht_for_each (entry, &shares) {
		struct ht_site_context *context = &contexts[entry->row];
		struct ht_span_share *largest =
			level < 0 ? &context->via : &context->callers[level];
		bool has_rivals = largest->has_rivals || (largest->amount && entry->share.amount);
		if (llabs(entry->share.amount) > llabs(largest->amount))
			*largest = entry->share;
		largest->has_rivals = has_rivals;
	}
	free(shares.items);
	ht_index_map_deinit(&indices);
}

struct ht_site_context *ht_find_contexts(const struct ht_call_paths *paths, enum ht_cost cost,
					 size_t rows)
{
	struct ht_site_context *contexts = ht_new(struct ht_site_context, rows);
	for (int level = -1; level < HT_SITE_CALLERS; level++)
		find_largest(paths, cost, level, contexts);
	return contexts;
}
