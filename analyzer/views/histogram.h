/* Counts the calls by size. */
#pragma once

#include "analyzer/profile/profile.h"

/* The buckets are powers of two. Empty ones are left out. */
struct ht_histogram {
	struct ht_bucket {
		int64_t max_size;
		int64_t calls;
		int64_t bytes;
	} buckets[64];
	size_t count;
};
struct ht_histogram ht_histogram_of(const struct ht_profile *profile);
/* For some of the sizes: start from zeros, add each, and finish. */
void ht_histogram_add(struct ht_histogram *histogram, const struct ht_stack_size *size);
void ht_histogram_finish(struct ht_histogram *histogram);

struct ht_size_count {
	int64_t size;
	int64_t calls;
};

struct ht_size_counts {
	struct ht_size_count *items;
	size_t count;
	size_t capacity;
};

/*
 * Each size that was asked for, smallest first. `stacks` says for each stack whether it counts, or
 * is NULL for all. The caller frees `items`.
 */
struct ht_size_counts ht_size_counts_of(const struct ht_profile *profile, const bool *stacks);
