/* What the page draws over time: the heap, its largest sites, and the processes of a run. */
#include <sys/param.h>

#include "analyzer/report/html/page.h"

enum {
	BUDGET_PER_SERIES = 200,
	BUDGET_PER_PROCESS = 60,
	/* The page has a band for each of the first few processes, and a small chart for the rest.
	 */
	DETAILED_PROCESSES = 8,
	POINTS_PER_PROCESS = 64
};

void ht_page_write_points(struct ht_page *page, const char *key, const struct ht_timeline *timeline,
			  size_t most)
{
	struct ht_json *json = &page->json;
	size_t count = timeline->points.count;
	size_t stride = (count + most - 1) / most;
	int64_t highest = 0;
	ht_json_open(json, key, '[');
	for (size_t i = 0; i < count; i++) {
		const struct ht_point *point = &timeline->points.items[i];
		highest = MAX(highest, point->max_heap_bytes);
		if ((count - 1 - i) % stride)
			continue;
		ht_json_open(json, NULL, '{');
		ht_json_integer(json, "ms", point->ms);
		ht_json_integer(json, "heap", highest);
		ht_json_integer(json, "live", point->heap_bytes);
		ht_json_integer(json, "rss", point->rss_bytes);
		ht_json_integer(json, "mapped", point->mapped_bytes);
		ht_json_close(json, '}');
		highest = 0;
	}
	ht_json_close(json, ']');
}

struct site_series {
	uint32_t site;
	int64_t live; /* While the moments are replayed. */
	double largest_share;
};

static int largest_share_first(const void *a, const void *b)
{
	return ht_compare(((const struct site_series *)b)->largest_share,
			  ((const struct site_series *)a)->largest_share);
}

/*
 * All sites, ordered by their largest share of the heap at a moment or at the peak. By bytes, the
 * top sites of a moment at which the heap is small would be left out.
 */
static struct site_series *rank_series(const struct ht_page *page, const struct ht_sites *sites,
				       const struct ht_timeline *timeline)
{
	struct site_series *all = ht_new(struct site_series, sites->all.count);
	for (uint32_t i = 0; i < sites->all.count; i++) {
		all[i].site = i;
		if (!page->report->profile->is_diff)
			all[i].largest_share = (double)sites->all.items[i].costs.of[HT_COST_PEAK] /
					       (double)page->scale.of[HT_COST_PEAK];
	}
	ht_for_each (moment, &timeline->moments) {
		ht_for_each (change, &moment->changes)
			all[sites->of_stack[change->stack]].live += change->bytes;
		for (size_t i = 0; i < sites->all.count; i++)
			all[i].largest_share =
				MAX(all[i].largest_share,
				    (double)all[i].live / (double)MAX(moment->heap_bytes, 1));
	}
	qsort(all, sites->all.count, sizeof(*all), largest_share_first);
	return all;
}

/* The last series is the remainder. */
static void write_series(struct ht_page *page, const struct ht_timeline *timeline, bool *is_listed)
{
	struct ht_json *json = &page->json;
	const struct ht_sites *sites = ht_report_sites(page->report);
	HT_AUTO_FREE struct site_series *ranked = rank_series(page, sites, timeline);
	size_t kept = MIN(sites->all.count, page->budget / BUDGET_PER_SERIES);
	size_t moments = timeline->moments.count;
	HT_AUTO_FREE size_t *rows = ht_new(size_t, sites->all.count);
	HT_AUTO_FREE int64_t *at_peak = ht_new(int64_t, kept + 1);
	HT_AUTO_FREE int64_t *changes = ht_new(int64_t, (kept + 1) * moments);
	for (size_t i = 0; i < sites->all.count; i++) {
		rows[ranked[i].site] = MIN(i, kept);
		is_listed[ranked[i].site] |= i < kept && ranked[i].largest_share > 0;
		at_peak[MIN(i, kept)] += sites->all.items[ranked[i].site].costs.of[HT_COST_PEAK];
	}
	for (size_t i = 0; i < moments; i++)
		ht_for_each (change, &timeline->moments.items[i].changes)
			changes[rows[sites->of_stack[change->stack]] * moments + i] +=
				change->bytes;

	ht_json_open(json, "series", '[');
	for (size_t row = 0; row <= kept; row++) {
		uint32_t span =
			row < kept ? sites->all.items[ranked[row].site].span : HT_SPAN_REMAINDER;
		ht_json_open(json, NULL, '{');
		ht_json_integer(json, "frame", ht_page_frame(page, sites->folding, span));
		ht_json_integer(json, "atPeak", at_peak[row]);
		ht_json_open(json, "live", '[');
		int64_t live = 0;
		for (size_t i = 0; i < moments; i++)
			ht_json_integer(json, NULL, live += changes[row * moments + i]);
		ht_json_close(json, ']');
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

void ht_page_write_timeline(struct ht_page *page, bool *is_listed)
{
	struct ht_json *json = &page->json;
	const struct ht_profile *profile = page->report->profile;
	const struct ht_timeline *timeline = &profile->timeline;
	ht_page_write_points(page, "points",
			     profile->processes.count > 1 ? &profile->combined : timeline,
			     HT_MAX_POINTS);
	ht_json_open(json, "moments", '[');
	ht_for_each (moment, &timeline->moments) {
		ht_json_open(json, NULL, '{');
		ht_json_integer(json, "ms", moment->ms);
		ht_json_integer(json, "live", moment->heap_bytes);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
	write_series(page, timeline, is_listed);
}

static void write_process(struct ht_page *page, size_t index, size_t most_points)
{
	struct ht_json *json = &page->json;
	const struct ht_profile *profile = page->report->profile;
	const struct ht_recorded_process *process = &profile->processes.items[index];
	ht_json_open(json, NULL, '{');
	ht_json_integer(json, "recording", (int64_t)index);
	ht_page_write_text(page, "command", ht_profile_string(profile, process->command));
	ht_page_write_text(page, "path", ht_profile_string(profile, process->path));
	ht_json_integer(json, "pid", (int64_t)process->pid);
	ht_json_integer(json, "startMs", process->start_ms);
	ht_json_integer(json, "runtimeMs", process->totals.runtime_ms);
	ht_json_integer(json, "peakRss", process->totals.peak_rss_bytes);
	ht_json_bool(json, "isScanned", process->is_scanned);
	ht_json_bool(json, "goesOn", process->goes_on);
	ht_page_write_costs(page, "costs", &process->totals.costs);
	ht_page_write_points(page, "points", ht_process_timeline(profile, index), most_points);
	ht_json_close(json, '}');
}

static int highest_peak_first(const void *a, const void *b, void *context)
{
	const struct ht_recorded_process *processes = context;
	size_t left = *(const size_t *)a, right = *(const size_t *)b;
	int order = ht_costs_order(&processes[left].totals.costs, &processes[right].totals.costs,
				   HT_COST_PEAK);
	return order ? order : ht_compare(left, right);
}

void ht_page_write_processes(struct ht_page *page)
{
	const struct ht_profile *profile = page->report->profile;
	HT_ARRAY(size_t) order = { 0 };
	for (size_t i = 0; profile->processes.count > 1 && i < profile->processes.count; i++)
		ht_push(&order, i);
	ht_sort(&order, highest_peak_first, profile->processes.items);
	ht_json_open(&page->json, "processes", '[');
	for (size_t i = 0; i < MIN(order.count, page->budget / BUDGET_PER_PROCESS); i++)
		write_process(page, order.items[i],
			      i < DETAILED_PROCESSES ? HT_MAX_POINTS : POINTS_PER_PROCESS);
	ht_json_close(&page->json, ']');
	free(order.items);
}
