#include "analyzer/views/growth.h"

#include <sys/param.h>

static int ascending(const void *a, const void *b)
{
	return ht_compare(*(const int64_t *)a, *(const int64_t *)b);
}

static int largest_growth_first(const void *a, const void *b, void *context)
{
	(void)context;
	const struct ht_rising_site *left = a, *right = b;
	int order = ht_compare(right->kind >= HT_TREND_STOPPED, left->kind >= HT_TREND_STOPPED);
	order = order ? order : ht_compare(right->rise_bytes, left->rise_bytes);
	return order ? order
		     : ht_compare(ht_pair(left->process, left->site),
				  ht_pair(right->process, right->site));
}

/* The last moment repeats the last tick, and those before it may be of the clean-up at exit. */
static size_t count_before_cleanup(const struct ht_timeline *timeline)
{
	const struct ht_moment *moments = timeline->moments.items;
	size_t all = MAX(timeline->moments.count, 1) - 1, count = all;
	while (count > MAX(all / 2, 1) &&
	       moments[count - 1].heap_bytes < moments[count - 2].heap_bytes)
		count--;
	return count;
}

/* The samples are not evenly spread, so each quarter is read at even steps of time. */
static void take_medians(const struct ht_trend_sample *samples, size_t count, int64_t *ret)
{
	int64_t values[9];
	double step_ms = (double)(samples[count - 1].ms - samples[0].ms) /
			 (HT_GROWTH_PARTS * HT_COUNT(values));
	for (size_t part = 0, at = 0; part < HT_GROWTH_PARTS; part++) {
		for (size_t i = 0; i < HT_COUNT(values); i++) {
			double ms = (double)samples[0].ms +
				    step_ms * ((double)(part * HT_COUNT(values) + i) + 0.5);
			while (at + 1 < count && (double)samples[at + 1].ms <= ms)
				at++;
			values[i] = samples[at].live_bytes;
		}
		qsort(values, HT_COUNT(values), sizeof(*values), ascending);
		ret[part] = values[HT_COUNT(values) / 2];
	}
}

static void judge_site(struct ht_growth *growth, struct ht_rising_site site, int64_t start_ms,
		       const struct ht_trend_sample *samples, size_t count)
{
	struct ht_trend trend = ht_trend_of(samples, count);
	if (trend.kind == HT_TREND_STEADY)
		return;
	site.kind = trend.kind;
	site.steps = trend.steps;
	site.rise_bytes = trend.rise_bytes;
	site.from_ms = start_ms + samples[trend.first].ms;
	site.until_ms = start_ms + samples[trend.last].ms;
	double seconds = (double)MAX(site.until_ms - site.from_ms, 1) / 1000;
	site.bytes_per_second = (int64_t)MIN((double)site.rise_bytes / seconds, 1e18);
	take_medians(samples, count, site.live_bytes);
	ht_push(growth, site);
	growth->growing += trend.kind >= HT_TREND_STOPPED;
}

/* What a site has allocated and released since the previous moment. */
struct site_change {
	int64_t bytes;
	int64_t calls;
};

/* `rows` is all zeros, and is left so. It gets each site's position in this process, plus 1. */
static void judge_process(struct ht_growth *growth, const struct ht_sites *sites, uint32_t process,
			  uint32_t *rows)
{
	const struct ht_profile *profile = sites->folding->profile;
	const struct ht_timeline *timeline = ht_process_timeline(profile, process);
	size_t count = count_before_cleanup(timeline);
	growth->most_samples = MAX(growth->most_samples, count);
	growth->short_processes += count < HT_FEWEST_TREND_SAMPLES;
	if (count < HT_FEWEST_TREND_SAMPLES)
		return;

	HT_ARRAY(uint32_t) active = { 0 };
	HT_ARRAY(struct site_change) changes = { 0 }; /* By row, then by moment. */
	HT_AUTO_FREE struct ht_trend_sample *samples = ht_new(struct ht_trend_sample, count);
	for (size_t i = 0; i < count; i++) {
		const struct ht_moment *moment = &timeline->moments.items[i];
		samples[i] = (struct ht_trend_sample){ .ms = moment->ms, .events = moment->events };
		ht_for_each (change, &moment->changes) {
			uint32_t site = sites->of_stack[change->stack];
			if (!rows[site]) {
				ht_push(&active, site);
				rows[site] = (uint32_t)active.count;
				ht_extend(&changes, active.count * count);
			}
			struct site_change *sum = &changes.items[(rows[site] - 1) * count + i];
			sum->bytes += change->bytes;
			sum->calls += change->calls;
		}
	}
	for (size_t row = 0; row < active.count; row++) {
		struct site_change sum = { 0 };
		for (size_t i = 0; i < count; i++) {
			samples[i].live_bytes = sum.bytes += changes.items[row * count + i].bytes;
			samples[i].calls = sum.calls += changes.items[row * count + i].calls;
		}
		judge_site(growth,
			   (struct ht_rising_site){ .site = active.items[row], .process = process },
			   profile->processes.items[process].start_ms, samples, count);
		rows[active.items[row]] = 0;
	}
	free(active.items);
	free(changes.items);
}

struct ht_growth ht_growth_find(const struct ht_sites *sites)
{
	struct ht_growth growth = { 0 };
	HT_AUTO_FREE uint32_t *rows = ht_new(uint32_t, sites->all.count);
	for (uint32_t process = 0; process < sites->folding->profile->processes.count; process++)
		judge_process(&growth, sites, process, rows);
	ht_sort(&growth, largest_growth_first, NULL);
	return growth;
}

struct ht_site_context *ht_growth_contexts(const struct ht_sites *sites,
					   const struct ht_growth *growth, size_t count)
{
	const struct ht_profile *profile = sites->folding->profile;
	struct ht_index_map rows = { 0 }; /* By process and site: a row plus 1. */
	for (size_t row = 0; row < count; row++)
		ht_map_put(&rows, ht_pair(growth->items[row].process, growth->items[row].site),
			   row + 1);
	struct ht_call_paths paths = { 0 };
	for (uint32_t process = 0; count && process < profile->processes.count; process++) {
		const struct ht_timeline *timeline = ht_process_timeline(profile, process);
		for (size_t i = 0, end = count_before_cleanup(timeline); i < end; i++) {
			const struct ht_moment *moment = &timeline->moments.items[i];
			int64_t ms = profile->processes.items[process].start_ms + moment->ms;
			ht_for_each (change, &moment->changes) {
				uint32_t row = ht_index_map_get(
					&rows, ht_pair(process, sites->of_stack[change->stack]));
				if (row && change->bytes && ms > growth->items[row - 1].from_ms &&
				    ms <= growth->items[row - 1].until_ms)
					ht_call_paths_add(
						&paths, sites->folding, row - 1,
						profile->stacks.items[change->stack].trace,
						&(struct ht_costs){ .of[HT_COST_LEAKED] =
									    change->bytes });
			}
		}
	}
	struct ht_site_context *contexts = ht_find_contexts(&paths, HT_COST_LEAKED, count);
	ht_call_paths_deinit(&paths);
	ht_index_map_deinit(&rows);
	return contexts;
}
