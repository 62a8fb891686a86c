/*
 * A report's shares and costs as people read them. The browser report spells them the same
 * way in html/script/figures.js, and a test compares the two.
 */
#pragma once

#include "analyzer/base/times.h"
#include "analyzer/profile/profile.h"

struct ht_figure ht_format_share(int64_t part, int64_t whole); /* 12% */

/* These two mark an estimate with `~` and growth in a diff with `+`. */
struct ht_figure ht_format_amount(const struct ht_profile *profile, int64_t amount, bool is_bytes);
struct ht_figure ht_format_cost(const struct ht_profile *profile, enum ht_cost cost,
				int64_t amount);

/* A count of blocks with its noun: "1 block", "+2,000 blocks". */
struct ht_figure ht_format_blocks(const struct ht_profile *profile, int64_t blocks);

/* What to call a cost: "calls", and "live" instead of "leaked" unless the program has exited. */
const char *ht_cost_label(const struct ht_profile *profile, enum ht_cost cost);
