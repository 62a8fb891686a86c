/* Picks the stacks that a pattern of --site or --fail-if means. */
#pragma once

#include "analyzer/views/sites.h"

struct ht_selection {
	/* The sites that match, or else the functions. Their stacks are those in of_stack. */
	HT_ARRAY(struct ht_site) matches;
	uint32_t *of_stack;   /* For each stack, an index into the matches plus 1, or 0. */
	bool is_of_functions; /* No site matches, so these are functions that stacks pass through.
			       */
};

/*
 * The pattern is a function's name, FILE or FILE:LINE, or a glob of one. If nothing has exactly
 * that name, a part of a name will do.
 */
void ht_select_sites(struct ht_selection *selection, const struct ht_sites *sites,
		     const char *pattern);
/* is_wanted has an entry for each site. */
void ht_select_listed_sites(struct ht_selection *selection, const struct ht_sites *sites,
			    const bool *is_wanted);
/* What --by=crate charges to the crates that match a glob. `std` and the like cover their families.
 */
void ht_select_crates(struct ht_selection *selection, struct ht_folding *folding,
		      const char *pattern);
void ht_selection_deinit(struct ht_selection *selection);
