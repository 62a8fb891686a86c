/*
 * Ranks and groups sites. A site is the line of code that a stack is charged to. Each stack has
 * exactly one, so the rows of any ranking or grouping add up to the totals.
 */
#pragma once

#include "analyzer/views/routes.h"

struct ht_site {
	struct ht_costs costs;
	struct ht_block_counts blocks;
	uint32_t span;
};

struct ht_sites {
	struct ht_folding *folding;
	HT_ARRAY(struct ht_site) all;
	uint32_t *of_stack;	 /* For each of the profile's stacks, an index into `all`. */
	struct ht_routes routes; /* Only after ht_sites_init_with_routes(). */
};

void ht_sites_init(struct ht_sites *sites, struct ht_folding *folding);
/* The same with each stack charged to its origin, which tells the library that allocates. */
void ht_sites_init_by_origin(struct ht_sites *sites, struct ht_folding *folding);
/* As ht_sites_init(), for the views that show callers. It is slower. */
void ht_sites_init_with_routes(struct ht_sites *sites, struct ht_folding *folding);
void ht_sites_deinit(struct ht_sites *sites);

struct ht_ranked_site {
	const struct ht_site *site;
	struct ht_site_context context;
};

struct ht_ranking {
	struct ht_ranked_site *items;
	size_t count;
	size_t capacity;
	enum ht_cost cost;
	size_t left_out; /* Sites with some of this cost that are not listed. They follow in items.
			  */
	int64_t left_out_cost;
};

/*
 * The `most` sites with the largest magnitude of a cost, if that is at least `least`. The caller
 * frees `items`.
 */
struct ht_ranking ht_sites_rank(const struct ht_sites *sites, enum ht_cost cost, size_t most,
				int64_t least);

/*
 * For a ranking of unreachable bytes. If it lists only indirect blocks, it gets the largest site
 * with direct ones too, since that is where a leak begins.
 */
void ht_ranking_include_direct(struct ht_ranking *ranking);

/* Fills in the contexts of all of a report's rankings. The sites must have routes. */
void ht_rankings_add_contexts(const struct ht_sites *sites, struct ht_ranking *rankings,
			      size_t count);

enum ht_grouping {
	HT_BY_NOTHING,
	HT_BY_CRATE,
	HT_BY_MODULE,
	HT_BY_FILE,
	HT_BY_FUNCTION,
	HT_BY_SITE,
	HT_BY_THREAD,
	HT_BY_PROCESS, /* It has a view of its own, and no groups. */
	HT_GROUPING_COUNT
};
extern const char *const ht_grouping_names[HT_GROUPING_COUNT];

struct ht_group {
	struct ht_costs costs;
	const char *name;
	uint32_t span;	  /* By function or site; else 0. */
	bool is_inferred; /* By crate or file: whether some of its sites are in it by inference. */
};

struct ht_groups {
	struct ht_group *items;
	size_t count;
	size_t capacity;
};

/* Largest first. The caller frees `items`. */
struct ht_groups ht_sites_group(const struct ht_sites *sites, enum ht_grouping by,
				enum ht_cost order);
