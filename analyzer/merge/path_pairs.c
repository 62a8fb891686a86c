#include "analyzer/merge/path_pairs.h"

#include <sys/param.h>

enum {
	MAX_PATHS_PER_TRAIT = 32 /* A trait that more paths have tells nothing. */
};

struct path_pair {
	uint32_t paths[HT_SIDE_COUNT];
	uint32_t shared_ending;
	uint32_t shared_traits;
	bool is_decided;
};

struct path_pairs {
	struct path_pair *items;
	size_t count;
	size_t capacity;
	struct ht_index_map indices;	  /* By the two paths: an index plus 1. */
	struct ht_index_map trait_counts; /* By side and path. */
};

static int by_trait(const void *a, const void *b, void *context)
{
	(void)context;
	const struct ht_path_trait *left = a, *right = b;
	int order = ht_compare(left->trait, right->trait);
	return order ? order
		     : ht_compare(ht_pair(left->side, left->path),
				  ht_pair(right->side, right->path));
}

/* How many names the two paths have in common at their ends. */
static uint32_t shared_ending(struct ht_slice a, struct ht_slice b)
{
	uint32_t names = 0;
	for (size_t back = 1;; back++) {
		int left = back <= a.length ? a.bytes[a.length - back] : '/';
		int right = back <= b.length ? b.bytes[b.length - back] : '/';
		if (left != right)
			return names;
		names += left == '/';
		if (back > a.length || back > b.length)
			return names + (a.length == b.length);
	}
}

static void note_shared_trait(struct path_pairs *pairs, const struct ht_interner *strings,
			      const struct ht_path_trait *later, const struct ht_path_trait *base)
{
	uint64_t key = ht_pair(later->path, base->path);
	if (!ht_index_map_get(&pairs->indices, key)) {
		ht_push(pairs, (struct path_pair){ .paths = { later->path, base->path },
						   .shared_ending = shared_ending(
							   ht_interned(strings, later->path),
							   ht_interned(strings, base->path)) });
		ht_map_put(&pairs->indices, key, pairs->count);
	}
	struct path_pair *pair = &pairs->items[ht_index_map_get(&pairs->indices, key) - 1];
	pair->shared_traits++;
	pair->is_decided |= later->is_decisive;
}

static void find_candidates(struct path_pairs *pairs, const struct ht_interner *strings,
			    struct ht_path_traits *traits)
{
	ht_sort(traits, by_trait, NULL);
	struct ht_path_trait *items = traits->items;
	size_t count = 0;
	ht_for_each (trait, traits) {
		if (count && !by_trait(trait, &items[count - 1], NULL))
			continue;
		items[count++] = *trait;
		uint64_t key = ht_pair(trait->side, trait->path);
		ht_map_put(&pairs->trait_counts, key,
			   ht_index_map_get(&pairs->trait_counts, key) + 1);
	}
	for (size_t first = 0, end = 0; first < count; first = end) {
		size_t first_base = first;
		for (; end < count && items[end].trait == items[first].trait; end++)
			first_base += items[end].side == HT_LATER;
		for (size_t i = first; i < first_base && end - first <= MAX_PATHS_PER_TRAIT; i++)
			for (size_t j = first_base; j < end; j++)
				note_shared_trait(pairs, strings, &items[i], &items[j]);
	}
}

static int best_first(const void *a, const void *b, void *context)
{
	(void)context;
	const struct path_pair *left = a, *right = b;
	int order = ht_compare(ht_pair(right->shared_ending, right->shared_traits),
			       ht_pair(left->shared_ending, left->shared_traits));
	return order ? order
		     : ht_compare(ht_pair(left->paths[0], left->paths[1]),
				  ht_pair(right->paths[0], right->paths[1]));
}

static bool is_convincing(const struct path_pairs *pairs, const struct path_pair *pair)
{
	uint32_t fewest = MIN(
		ht_index_map_get(&pairs->trait_counts, ht_pair(HT_LATER, pair->paths[HT_LATER])),
		ht_index_map_get(&pairs->trait_counts, ht_pair(HT_BASE, pair->paths[HT_BASE])));
	return pair->is_decided || pair->shared_ending || 2 * pair->shared_traits >= fewest;
}

struct ht_index_map ht_pair_paths(const struct ht_interner *strings, struct ht_path_traits *traits)
{
	struct path_pairs pairs = { 0 };
	find_candidates(&pairs, strings, traits);
	ht_sort(&pairs, best_first, NULL);
	struct ht_index_map partners = { 0 }, taken = { 0 };
	ht_for_each (pair, &pairs) {
		if (!is_convincing(&pairs, pair) ||
		    ht_index_map_get(&partners, pair->paths[HT_BASE]) ||
		    ht_index_map_get(&taken, pair->paths[HT_LATER]))
			continue;
		ht_map_put(&partners, pair->paths[HT_BASE], pair->paths[HT_LATER]);
		ht_map_put(&taken, pair->paths[HT_LATER], 1);
	}
	ht_index_map_deinit(&taken);
	ht_index_map_deinit(&pairs.indices);
	ht_index_map_deinit(&pairs.trait_counts);
	free(pairs.items);
	free(traits->items);
	return partners;
}
