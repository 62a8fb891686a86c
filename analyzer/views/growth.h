/* Finds the sites whose live bytes keep growing, from the timeline's moments. */
#pragma once

#include "analyzer/views/sites.h"

enum {
	HT_GROWTH_MOMENTS = 64, /* What the query should ask for. */
	HT_GROWTH_PARTS = 4
};

struct ht_growing_site {
	uint32_t span;
	/* The median in each part of the run, which a spike or a clean-up at exit does not move. */
	int64_t live_bytes[HT_GROWTH_PARTS];
	int64_t bytes_per_second;
};

struct ht_growth {
	struct ht_growing_site *items;
	size_t count;
	size_t capacity;
	bool is_too_short; /* There are too few moments to judge. */
};

/*
 * The sites that never shrink and rise in each later part, fastest first. The caller frees `items`.
 */
struct ht_growth ht_growth_find(const struct ht_sites *sites);
