/* Combines the scans of several profiles, and keeps count of what they do not cover. */
#pragma once

#include "analyzer/profile/profile.h"

/* `traces` has the sum's trace for each of part's. Call it before the part's files are counted. */
void ht_merge_scans(struct ht_profile *sum, const struct ht_profile *part, const uint32_t *traces,
		    int sign);
/* The process had ended by the time asked for, so it had no blocks, reachable or not. */
void ht_scan_as_ended(struct ht_profile *profile);
/* Leaves both without a scan unless their scans can be subtracted. */
void ht_match_scans(struct ht_profile *later, struct ht_profile *base, bool is_same_run);
