/* Finds, from their habits, the sites that make many more calls than they need to. */
#pragma once

#include "analyzer/views/sites.h"

enum ht_waste_kind {
	HT_WASTE_NONE,
	HT_WASTE_REGROWTH,    /* It replaces a buffer by a larger one, again and again. */
	HT_WASTE_SHORT_LIVES, /* Its blocks are released soon, but not at once. */
};

struct ht_waste {
	enum ht_waste_kind kind;
	const struct ht_site *site;
	double share; /* Of the site's calls. */
};

struct ht_wastes {
	struct ht_waste *items;
	size_t count;
	size_t capacity;
};

/* What the site's habits show, if it has enough calls to tell. */
struct ht_waste ht_waste_of(const struct ht_profile *profile, const struct ht_site *site,
			    const struct ht_habits *habits);
/* Those with a notable share of all calls or bytes, largest first. The caller frees `items`. */
struct ht_wastes ht_wastes_find(const struct ht_sites *sites);
