/* All that is known of some matches of a selection. */
#pragma once

#include "analyzer/views/histogram.h"
#include "analyzer/views/selection.h"
#include "analyzer/views/waste.h"

/* A function or line next to the site, with the part of the site's costs that passes through it. */
struct ht_neighbour {
	struct ht_costs costs;
	uint32_t span;
	uint32_t caller; /* Of a caller: the next one on its costliest stack, or 0. */
	struct ht_costs costliest;
};

struct ht_neighbours {
	struct ht_neighbour *items; /* Largest first. */
	size_t count;
	size_t capacity;
	struct ht_index_map numbers; /* By span, while they are found. */
};

struct ht_site_details {
	const struct ht_site *site;
	struct ht_histogram histogram;
	struct ht_habits habits;
	int64_t reallocs;
	int64_t realloc_bytes;
	struct ht_neighbours callers;
	struct ht_neighbours
		origins; /* The functions below the site that allocate, or a function's sites. */
	struct ht_timeline course; /* Points only. It has none in a diff, or without one clock. */
};

/*
 * Returns the details of each of the matches. It looks at every stack, so give it all of them at
 * once. The sites must have routes.
 */
struct ht_site_details *ht_site_details_create(const struct ht_sites *sites,
					       const struct ht_selection *selection,
					       const struct ht_site *const *matches, size_t count,
					       enum ht_cost order);
void ht_site_details_destroy(struct ht_site_details *details, size_t count);

bool ht_knows_lifetime(const struct ht_profile *profile, const struct ht_site_details *details);
/* `sum` is one of the lifetimes of these habits. */
int64_t ht_mean_per_call(double sum, const struct ht_habits *habits);
