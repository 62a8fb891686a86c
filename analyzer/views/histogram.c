#include "analyzer/views/histogram.h"

void ht_histogram_add(struct ht_histogram *histogram, const struct ht_stack_size *size)
{
	const int least_bits = 3;
	int bits = size->size <= 1 << least_bits ? least_bits
						 : 64 - __builtin_clzll((uint64_t)size->size - 1);
	struct ht_bucket *bucket = &histogram->buckets[bits];
	bucket->max_size = INT64_C(1) << bits;
	bucket->calls += size->calls;
	bucket->bytes += size->calls * size->size;
}

void ht_histogram_finish(struct ht_histogram *histogram)
{
	for (size_t i = 0; i < HT_COUNT(histogram->buckets); i++)
		if (histogram->buckets[i].calls || histogram->buckets[i].bytes)
			histogram->buckets[histogram->count++] = histogram->buckets[i];
}

struct ht_histogram ht_histogram_of(const struct ht_profile *profile)
{
	struct ht_histogram histogram = { 0 };
	ht_for_each (size, &profile->sizes)
		ht_histogram_add(&histogram, size);
	ht_histogram_finish(&histogram);
	return histogram;
}

static int by_size(const void *a, const void *b, void *context)
{
	(void)context;
	return ht_compare(((const struct ht_size_count *)a)->size,
			  ((const struct ht_size_count *)b)->size);
}

struct ht_size_counts ht_size_counts_of(const struct ht_profile *profile, const bool *stacks)
{
	struct ht_size_counts counts = { 0 };
	struct ht_index_map known = { 0 };
	ht_for_each (size, &profile->sizes) {
		if (stacks && !stacks[size->stack])
			continue;
		if (!ht_index_map_get(&known, (uint64_t)size->size)) {
			ht_push(&counts, (struct ht_size_count){ .size = size->size });
			ht_map_put(&known, (uint64_t)size->size, counts.count);
		}
		counts.items[ht_index_map_get(&known, (uint64_t)size->size) - 1].calls +=
			size->calls;
	}
	ht_index_map_deinit(&known);
	size_t kept = 0;
	ht_for_each (count, &counts)
		if (count->calls)
			counts.items[kept++] = *count;
	counts.count = kept;
	ht_sort(&counts, by_size, NULL);
	return counts;
}
