/* Finds the sites whose live bytes rise over the run, from the moments of each process. */
#pragma once

#include "analyzer/views/sites.h"
#include "analyzer/views/trend.h"

enum {
	HT_GROWTH_MOMENTS = 96, /* What the query should ask for. */
	HT_GROWTH_PARTS = 4
};

struct ht_rising_site {
	uint32_t site;	 /* An index into the sites. */
	uint32_t caller; /* If not 0, a span: the figures are of the calls from there alone. */
	uint32_t process;
	enum ht_trend_kind kind;
	size_t steps;
	int64_t rise_bytes;
	int64_t from_ms; /* This and the next are on the clock of the run. */
	int64_t until_ms;
	int64_t bytes_per_second;
	/* The median in each quarter of the run, which a spike or a clean-up at exit does not move.
	 */
	int64_t live_bytes[HT_GROWTH_PARTS];
};

struct ht_growth {
	struct ht_rising_site
		*items; /* Those that grow come first, and then those that have levelled off. */
	size_t count;
	size_t capacity;
	size_t growing;
	size_t most_samples;	/* Of any process. */
	size_t short_processes; /* They have too few samples to be judged. */
};

/*
 * In both parts of the list, the largest rise is first. With by_caller, it also finds a caller that
 * grows amid the noise of a site's other callers, which takes longer. The caller frees `items`.
 */
struct ht_growth ht_growth_find(const struct ht_sites *sites, bool by_caller);
/* The callers of the first `count` sites, by how much each has added. The caller frees them. */
struct ht_site_context *ht_growth_contexts(const struct ht_sites *sites,
					   const struct ht_growth *growth, size_t count);
