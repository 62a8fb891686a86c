#include "analyzer/views/histogram.h"

struct ht_histogram ht_histogram_of(const struct ht_profile *profile)
{
	struct ht_histogram histogram = { 0 };
	int64_t max_size = 8;
	ht_for_each (size, &profile->sizes) {
		while (max_size < size->size)
			max_size *= 2;
		histogram.count += !histogram.count ||
				   histogram.buckets[histogram.count - 1].max_size != max_size;
		struct ht_bucket *bucket = &histogram.buckets[histogram.count - 1];
		bucket->max_size = max_size;
		bucket->calls += size->calls;
		bucket->bytes += size->calls * size->size;
	}
	return histogram;
}
