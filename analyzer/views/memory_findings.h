/* Says what stands out in a residency reading, and what to do about it. */
#pragma once

#include "analyzer/profile/profile.h"

/* The profile must have a reading. What explains most of the resident set comes first. */
void ht_add_memory_findings(const struct ht_profile *profile, struct ht_messages *findings);
