/* The page's flat lists: calls between functions, the timeline, and threads. */
#include <sys/param.h>

#include "analyzer/report/html/page.h"
#include "analyzer/views/call_graph.h"

enum {
	BUDGET_PER_CALL = 2,
	BUDGET_PER_THREAD = 60,
	BUDGET_PER_SERIES = 200
};

double ht_page_weight(const struct ht_page *page, const struct ht_costs *costs)
{
	double weight = 0;
	for (int cost = 0; cost < HT_EVENT_COST_COUNT; cost++)
		weight += (double)llabs(costs->of[cost]) / (double)MAX(page->scale.of[cost], 1);
	return weight;
}

static int heaviest_call_first(const void *a, const void *b, void *page)
{
	return ht_compare(ht_page_weight(page, &((const struct ht_call *)b)->costs),
			  ht_page_weight(page, &((const struct ht_call *)a)->costs));
}

static void write_costs(struct ht_json *json, const char *key, const struct ht_costs *costs)
{
	ht_json_open(json, key, '{');
	ht_json_costs(json, costs, false);
	ht_json_close(json, '}');
}

/* For each function's span, the costs of its sites. */
static struct ht_costs *find_own_costs(struct ht_folding *folding)
{
	struct ht_sites sites;
	ht_sites_init(&sites, folding);
	struct ht_costs *own = ht_new(struct ht_costs, folding->spans.count);
	ht_for_each (site, &sites.all)
		ht_costs_add(&own[ht_span_at(folding, site->span)->function], &site->costs, 1);
	ht_sites_deinit(&sites);
	return own;
}

void ht_page_write_calls(struct ht_page *page, struct ht_folding *folding)
{
	struct ht_json *json = &page->json;
	struct ht_calls calls = ht_calls_find(folding);
	HT_AUTO_FREE struct ht_costs *own = find_own_costs(folding);
	ht_sort(&calls, heaviest_call_first, page);
	while (calls.count && ht_costs_are_zero(&ht_last(&calls)->costs))
		calls.count--;
	size_t kept = MIN(calls.count, page->budget / BUDGET_PER_CALL);
	ht_json_bool(json, "hasAllCalls", kept == calls.count);
	calls.count = kept;
	ht_json_open(json, "calls", '[');
	ht_for_each (call, &calls) {
		ht_json_open(json, NULL, '{');
		ht_json_integer(json, "callee", ht_page_frame(page, folding, call->callee));
		if (call->caller == HT_ANY_CALLER)
			write_costs(json, "own", &own[call->callee]);
		else
			ht_json_integer(json, "caller", ht_page_frame(page, folding, call->caller));
		write_costs(json, "costs", &call->costs);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
	free(calls.items);
}

struct site_series {
	uint32_t site;
	int64_t live; /* While the moments are replayed. */
	int64_t most_live;
};

static int highest_first(const void *a, const void *b)
{
	return ht_compare(((const struct site_series *)b)->most_live,
			  ((const struct site_series *)a)->most_live);
}

/* All sites, ordered by the most that they had live at a moment or at the peak. */
static struct site_series *rank_series(const struct ht_sites *sites,
				       const struct ht_timeline *timeline)
{
	struct site_series *all = ht_new(struct site_series, sites->all.count);
	for (uint32_t i = 0; i < sites->all.count; i++)
		all[i] = (struct site_series){ .site = i,
					       .most_live =
						       sites->all.items[i].costs.of[HT_COST_PEAK] };
	ht_for_each (moment, &timeline->moments) {
		ht_for_each (change, &moment->changes)
			all[sites->of_stack[change->stack]].live += change->bytes;
		for (size_t i = 0; i < sites->all.count; i++)
			all[i].most_live = MAX(all[i].most_live, all[i].live);
	}
	qsort(all, sites->all.count, sizeof(*all), highest_first);
	return all;
}

/* The last series is the remainder. */
static void write_series(struct ht_page *page, const struct ht_timeline *timeline)
{
	struct ht_json *json = &page->json;
	const struct ht_sites *sites = ht_report_sites(page->report);
	HT_AUTO_FREE struct site_series *ranked = rank_series(sites, timeline);
	size_t kept = MIN(sites->all.count, page->budget / BUDGET_PER_SERIES);
	size_t moments = timeline->moments.count;
	HT_AUTO_FREE size_t *rows = ht_new(size_t, sites->all.count);
	HT_AUTO_FREE int64_t *at_peak = ht_new(int64_t, kept + 1);
	HT_AUTO_FREE int64_t *changes = ht_new(int64_t, (kept + 1) * moments);
	for (size_t i = 0; i < sites->all.count; i++) {
		rows[ranked[i].site] = MIN(i, kept);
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

void ht_page_write_timeline(struct ht_page *page)
{
	struct ht_json *json = &page->json;
	const struct ht_timeline *timeline = &page->report->profile->timeline;
	ht_json_open(json, "points", '[');
	ht_for_each (point, &timeline->points) {
		ht_json_open(json, NULL, '{');
		ht_json_integer(json, "ms", point->ms);
		ht_json_integer(json, "heap", point->max_heap_bytes);
		ht_json_integer(json, "live", point->heap_bytes);
		ht_json_integer(json, "rss", point->rss_bytes);
		ht_json_integer(json, "mapped", point->mapped_bytes);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
	ht_json_open(json, "moments", '[');
	ht_for_each (moment, &timeline->moments)
		ht_json_integer(json, NULL, moment->ms);
	ht_json_close(json, ']');
	write_series(page, timeline);
}

struct thread_order {
	const struct ht_page *page;
	double all_stacks_used;
};

static double weigh_thread(const struct thread_order *order, const struct ht_thread *thread)
{
	return ht_page_weight(order->page, &thread->costs) +
	       (double)thread->stack_used / order->all_stacks_used;
}

static int heaviest_thread_first(const void *a, const void *b, void *order)
{
	return ht_compare(weigh_thread(order, b), weigh_thread(order, a));
}

struct ht_thread *ht_page_pool_threads(struct ht_page *page, size_t *kept)
{
	const struct ht_profile *profile = page->report->profile;
	size_t count = profile->has_threads ? profile->threads.count : 0;
	struct ht_thread *threads = ht_new(struct ht_thread, count);
	struct thread_order order = { page, 1 };
	for (size_t i = 0; i < count; i++) {
		threads[i] = profile->threads.items[i];
		order.all_stacks_used += (double)threads[i].stack_used;
	}
	qsort_r(threads, count, sizeof(*threads), heaviest_thread_first, &order);
	*kept = MIN(count, page->budget / BUDGET_PER_THREAD);
	struct ht_costs rest = { 0 };
	for (size_t i = *kept; i < count; i++)
		ht_costs_add(&rest, &threads[i].costs, 1);
	ht_json_integer(&page->json, "otherThreads", (int64_t)(count - *kept));
	write_costs(&page->json, "otherThreadCosts", &rest);
	return threads;
}
