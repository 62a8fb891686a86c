/* Counts the calls by size, in buckets that are powers of two. Empty buckets are left out. */
#pragma once

#include "analyzer/profile/profile.h"

struct ht_histogram {
	struct ht_bucket {
		int64_t max_size;
		int64_t calls;
		int64_t bytes;
	} buckets[64];
	size_t count;
};
struct ht_histogram ht_histogram_of(const struct ht_profile *profile);
