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

/* Returns the samples of the whole heap, to free, and sets *count. */
static struct ht_trend_sample *samples_of(const struct ht_timeline *timeline, size_t *count)
{
	/* The last moment only repeats the last tick. */
	size_t all = MAX(timeline->moments.count, 1) - 1;
	struct ht_trend_sample *samples = ht_new(struct ht_trend_sample, all);
	for (size_t i = 0; i < all; i++) {
		const struct ht_moment *moment = &timeline->moments.items[i];
		samples[i] = (struct ht_trend_sample){ moment->ms, moment->events, 0,
						       moment->heap_bytes };
	}
	*count = ht_samples_before_cleanup(samples, all);
	return samples;
}

/* The samples are not evenly spread, so each quarter is read at even steps of time. */
static void take_medians(const struct ht_trend_sample *samples, size_t count, int64_t *ret)
{
	enum {
		READINGS = 9
	};
	int64_t values[READINGS];
	double step_ms =
		(double)(samples[count - 1].ms - samples[0].ms) / HT_GROWTH_PARTS / READINGS;
	for (size_t part = 0, at = 0; part < HT_GROWTH_PARTS; part++) {
		for (size_t i = 0; i < READINGS; i++) {
			double ms = (double)samples[0].ms +
				    step_ms * ((double)(part * READINGS + i) + 0.5);
			while (at + 1 < count && (double)samples[at + 1].ms <= ms)
				at++;
			values[i] = samples[at].live_bytes;
		}
		qsort(values, READINGS, sizeof(*values), ascending);
		ret[part] = values[READINGS / 2];
	}
}

static uint32_t caller_of_stack(const struct ht_sites *sites, uint32_t stack)
{
	return ht_route_of(&sites->routes, stack)->callers[0];
}

/* What a site has allocated and released since the previous moment. */
struct site_change {
	int64_t bytes;
	int64_t calls;
};

/* The stacks of a site, or only those from one of its callers. */
struct course_row {
	uint32_t site;
	uint32_t caller;
	uint32_t site_row; /* Of a caller. */
	int64_t range;	   /* Of a site: its highest live bytes less its lowest, after start-up. */
	bool is_growing;
};

/* The courses of one process. */
struct course_table {
	size_t count; /* Of samples. */
	struct ht_trend_sample *samples;
	HT_ARRAY(struct course_row) rows;     /* A site comes before its callers. */
	HT_ARRAY(struct site_change) changes; /* By row, then by sample. */
	/* These hold a row plus 1: the first for each site, and the second by site and caller. */
	uint32_t *site_rows;
	struct ht_index_map caller_rows;
};

/* Returns the row's index. */
HT_ALWAYS_INLINE uint32_t add_to_row(struct course_table *table, struct course_row row,
				     size_t sample, const struct ht_change *change)
{
	uint64_t key = ht_pair(row.site, row.caller);
	uint32_t number = row.caller ? ht_index_map_get(&table->caller_rows, key)
				     : table->site_rows[row.site];
	if (!number || !table->changes.items) {
		ht_push(&table->rows, row);
		number = (uint32_t)table->rows.count;
		if (row.caller)
			ht_map_put(&table->caller_rows, key, number);
		else
			table->site_rows[row.site] = number;
		ht_extend(&table->changes, table->rows.count * table->count);
	}
	struct site_change *sum = &table->changes.items[(number - 1) * table->count + sample];
	sum->bytes += change->bytes;
	sum->calls += change->calls;
	return number - 1;
}

static void fill_rows(struct course_table *table, const struct ht_sites *sites,
		      const struct ht_timeline *timeline, bool by_caller)
{
	for (size_t i = 0; i < table->count; i++) {
		ht_for_each (change, &timeline->moments.items[i].changes) {
			struct course_row row = { .site = sites->of_stack[change->stack] };
			row.site_row = add_to_row(table, row, i, change);
			if (by_caller && (row.caller = caller_of_stack(sites, change->stack)))
				add_to_row(table, row, i, change);
		}
	}
}

/* Leaves the row's course in the samples. */
static struct ht_trend judge_row(struct course_table *table, struct course_row *row)
{
	const struct site_change *changes =
		&table->changes.items[(size_t)(row - table->rows.items) * table->count];
	struct site_change sum = { 0 };
	int64_t lowest = INT64_MAX, highest = 0;
	for (size_t i = 0; i < table->count; i++) {
		table->samples[i].live_bytes = sum.bytes += changes[i].bytes;
		table->samples[i].calls = sum.calls += changes[i].calls;
		lowest = i >= table->count / 4 ? MIN(lowest, sum.bytes) : lowest;
		highest = MAX(highest, sum.bytes);
	}
	struct ht_trend trend = ht_trend_of(table->samples, table->count);
	row->range = highest - lowest;
	row->is_growing = trend.kind >= HT_TREND_STOPPED;
	if (!row->caller)
		return trend;
	/* If the site is too steady to hide this rise, the caller has only taken over from others.
	 */
	const struct course_row *site = &table->rows.items[row->site_row];
	bool is_hidden = !site->is_growing && site->range >= trend.rise_bytes / 2;
	return is_hidden && row->is_growing && trend.steps >= HT_STEPS_OF_A_SLOPE
		       ? trend
		       : (struct ht_trend){ .kind = HT_TREND_STEADY };
}

static void judge_process(struct ht_growth *growth, const struct ht_sites *sites, uint32_t process,
			  bool by_caller)
{
	const struct ht_profile *profile = sites->folding->profile;
	const struct ht_timeline *timeline = ht_process_timeline(profile, process);
	struct course_table table = { .site_rows = ht_new(uint32_t, sites->all.count) };
	table.samples = samples_of(timeline, &table.count);
	growth->most_samples = MAX(growth->most_samples, table.count);
	if (table.count < HT_FEWEST_TREND_SAMPLES)
		growth->short_processes++;
	else
		fill_rows(&table, sites, timeline, by_caller);

	int64_t start_ms = profile->processes.items[process].start_ms;
	ht_for_each (row, &table.rows) {
		struct ht_trend trend = judge_row(&table, row);
		if (trend.kind == HT_TREND_STEADY)
			continue;
		struct ht_rising_site site = { .site = row->site,
					       .caller = row->caller,
					       .process = process,
					       .kind = trend.kind,
					       .steps = trend.steps,
					       .rise_bytes = trend.rise_bytes,
					       .from_ms = start_ms + table.samples[trend.first].ms,
					       .until_ms =
						       start_ms + table.samples[trend.last].ms };
		double seconds = (double)MAX(site.until_ms - site.from_ms, 1) / 1000;
		site.bytes_per_second = (int64_t)MIN((double)site.rise_bytes / seconds, 1e18);
		take_medians(table.samples, table.count, site.live_bytes);
		ht_push(growth, site);
		growth->growing += row->is_growing;
	}
	free(table.samples);
	free(table.rows.items);
	free(table.changes.items);
	free(table.site_rows);
	ht_index_map_deinit(&table.caller_rows);
}

struct ht_growth ht_growth_find(const struct ht_sites *sites, bool by_caller)
{
	struct ht_growth growth = { 0 };
	for (uint32_t process = 0; process < sites->folding->profile->processes.count; process++)
		judge_process(&growth, sites, process, by_caller);
	ht_sort(&growth, largest_growth_first, NULL);
	return growth;
}

/* Adds what a stack has gained at that time to the row, if it belongs there. */
static void add_gain(struct ht_call_paths *paths, const struct ht_sites *sites,
		     const struct ht_rising_site *site, uint32_t row, int64_t ms,
		     const struct ht_change *change)
{
	if (!change->bytes || ms <= site->from_ms || ms > site->until_ms ||
	    (site->caller && site->caller != caller_of_stack(sites, change->stack)))
		return;
	ht_call_paths_add(paths, row, ht_route_of(&sites->routes, change->stack),
			  &(struct ht_costs){ .of[HT_COST_LEAKED] = change->bytes });
}

struct ht_site_context *ht_growth_contexts(const struct ht_sites *sites,
					   const struct ht_growth *growth, size_t count)
{
	const struct ht_profile *profile = sites->folding->profile;
	/* A site's rows make a list, whose links are rows plus 1. */
	struct ht_index_map rows = { 0 }; /* The first, by process and site. */
	HT_AUTO_FREE uint32_t *next_rows = ht_new(uint32_t, count);
	for (size_t row = 0; row < count; row++) {
		uint64_t key = ht_pair(growth->items[row].process, growth->items[row].site);
		next_rows[row] = ht_index_map_get(&rows, key);
		ht_map_put(&rows, key, row + 1);
	}
	struct ht_call_paths paths = { 0 };
	for (uint32_t process = 0; count && process < profile->processes.count; process++) {
		ht_for_each (moment, &ht_process_timeline(profile, process)->moments) {
			int64_t ms = profile->processes.items[process].start_ms + moment->ms;
			ht_for_each (change, &moment->changes)
				for (uint32_t row = ht_index_map_get(
					     &rows,
					     ht_pair(process, sites->of_stack[change->stack]));
				     row; row = next_rows[row - 1])
					add_gain(&paths, sites, &growth->items[row - 1], row - 1,
						 ms, change);
		}
	}
	struct ht_site_context *contexts = ht_find_contexts(&paths, HT_COST_LEAKED, count);
	ht_call_paths_deinit(&paths);
	ht_index_map_deinit(&rows);
	return contexts;
}
