#include "analyzer/views/growth.h"

#include <sys/param.h>

static int ascending(const void *a, const void *b)
{
	return ht_compare(*(const int64_t *)a, *(const int64_t *)b);
}

static int64_t median(int64_t *values, size_t count)
{
	qsort(values, count, sizeof(*values), ascending);
	return values[count / 2];
}

static int64_t increase(const struct ht_growing_site *site)
{
	return site->live_bytes[HT_GROWTH_PARTS - 1] - site->live_bytes[0];
}

static int fastest_first(const void *a, const void *b, void *context)
{
	(void)context;
	return ht_compare(increase(b), increase(a));
}

/* Reorders series, which has a value for each moment. */
static void take_medians(int64_t *series, size_t count, int64_t *ret)
{
	for (size_t part = 0; part < HT_GROWTH_PARTS; part++) {
		size_t start = count * part / HT_GROWTH_PARTS;
		ret[part] = median(series + start, count * (part + 1) / HT_GROWTH_PARTS - start);
	}
}

static bool keeps_growing(const int64_t *live)
{
	for (size_t part = 1; part < HT_GROWTH_PARTS; part++) {
		bool must_rise = part >= HT_GROWTH_PARTS / 2;
		if (live[part] < live[part - 1] + must_rise)
			return false;
	}
	return true;
}

struct ht_growth ht_growth_find(const struct ht_sites *sites)
{
	const struct ht_timeline *timeline = &sites->folding->profile->timeline;
	/* The last moment repeats the last tick, after any clean-up. */
	size_t count = MAX(timeline->moments.count, 1) - 1;
	struct ht_growth growth = { .is_too_short = count < HT_GROWTH_PARTS };
	if (growth.is_too_short)
		return growth;

	HT_AUTO_FREE int64_t *times = ht_new(int64_t, count);
	HT_AUTO_FREE int64_t *all_series = ht_new(int64_t, sites->all.count * count);
	for (size_t i = 0; i < count; i++) {
		times[i] = timeline->moments.items[i].ms;
		ht_for_each (change, &timeline->moments.items[i].changes)
			all_series[sites->of_stack[change->stack] * count + i] += change->bytes;
	}
	int64_t part_ms[HT_GROWTH_PARTS];
	take_medians(times, count, part_ms);
	double seconds = (double)MAX(part_ms[HT_GROWTH_PARTS - 1] - part_ms[0], 1) / 1000;

	for (size_t index = 0; index < sites->all.count; index++) {
		int64_t *series = &all_series[index * count];
		for (size_t i = 1; i < count; i++)
			series[i] += series[i - 1];
		struct ht_growing_site site = { .span = sites->all.items[index].span };
		take_medians(series, count, site.live_bytes);
		site.bytes_per_second =
			(int64_t)MIN((double)llabs(increase(&site)) / seconds, 1e18);
		if (keeps_growing(site.live_bytes))
			ht_push(&growth, site);
	}
	ht_sort(&growth, fastest_first, NULL);
	return growth;
}
