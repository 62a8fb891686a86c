/*
 * The checks of --fail-if, such as `peak>100M` or `site:parse:calls>1000`. In a diff they apply to
 * the change.
 */
#pragma once

#include "analyzer/views/sites.h"

struct ht_condition {
	const char *text;
	char *pattern; /* Of the site or crate, to free; NULL if it is about the totals. */
	bool is_of_crate;
	const struct ht_total_info *total;
	bool is_growth;	  /* It is signed or a percentage, so it needs a base. */
	bool is_percent;  /* Of the base. */
	bool holds_if[3]; /* The figure is below, at and above the limit. */
	long double limit;
};

/* Borrows text. */
struct ht_error *ht_condition_parse(const char *text, struct ht_condition *ret);
/* Whether it is about unreachable blocks. */
bool ht_condition_needs_scan(const struct ht_condition *condition);
/* Says why the profile cannot tell whether the condition holds, or returns NULL. */
struct ht_error *ht_condition_find_obstacle(const struct ht_condition *condition,
					    const struct ht_profile *profile);
/*
 * Returns a line that says why if the condition holds, and NULL if it does not. Only a condition
 * with a pattern needs the sites. It adds a warning if that matches nothing.
 */
struct ht_error *ht_condition_check(const struct ht_condition *condition,
				    const struct ht_profile *profile, const struct ht_sites *sites,
				    struct ht_messages *warnings);
