/*
 * Pairs the modules, or the source files, of two builds. Their paths may have changed, so each path
 * is known by its traits, such as the functions that it holds.
 */
#pragma once

#include "analyzer/base/intern.h"

enum ht_diff_side {
	HT_LATER,
	HT_BASE,
	HT_SIDE_COUNT
};

struct ht_path_trait {
	uint64_t trait;
	uint32_t path; /* A string. */
	enum ht_diff_side side;
	bool is_decisive; /* Having this one trait in common is enough. */
};

struct ht_path_traits {
	struct ht_path_trait *items;
	size_t count;
	size_t capacity;
};

/*
 * Maps each base path that has a partner to that later path. Paths that end alike are preferred,
 * and then those with the most traits in common. Takes over the traits, which may repeat.
 */
struct ht_index_map ht_pair_paths(const struct ht_interner *strings, struct ht_path_traits *traits);
