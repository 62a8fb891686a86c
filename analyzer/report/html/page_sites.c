/* The page's sites: the top ones for each cost, those that grow, and the details of all of these.
 */
#include <sys/param.h>

#include "analyzer/report/findings.h"
#include "analyzer/report/html/page.h"
#include "analyzer/report/views/histogram.h"
#include "analyzer/views/site_details.h"

enum {
	BUDGET_PER_SITE = 150,
	BUDGET_PER_RISING_SITE = 300,
	BUDGET_PER_NEIGHBOUR = 1000,
	SITES_SHOWN = 20,
	LEAST_NEIGHBOURS = 3,
	COURSE_POINTS = 200
};

static void write_frame(struct ht_page *page, const char *key, uint32_t span)
{
	ht_json_integer(&page->json, key, ht_page_frame(page, page->report->folding, span));
}

static void write_share(struct ht_page *page, const char *key, const struct ht_span_share *share)
{
	if (!share->span)
		return;
	ht_json_open(&page->json, key, '{');
	write_frame(page, "frame", share->span);
	ht_json_integer(&page->json, "amount", share->amount);
	ht_json_bool(&page->json, "hasRivals", share->has_rivals);
	ht_json_close(&page->json, '}');
}

/* Opens an object, which the caller closes. */
static void open_row(struct ht_page *page, const struct ht_site *site, int64_t amount,
		     const struct ht_site_context *context, bool *is_listed)
{
	is_listed[site - ht_report_sites(page->report)->all.items] = true;
	ht_json_open(&page->json, NULL, '{');
	write_frame(page, "frame", site->span);
	ht_json_integer(&page->json, "amount", amount);
	write_share(page, "caller", &context->callers[0]);
}

void ht_page_write_rankings(struct ht_page *page, bool *is_listed)
{
	struct ht_report *report = page->report;
	const struct ht_sites *sites = ht_report_sites(report);
	size_t most = MIN(report->options->top ? report->options->top : SITES_SHOWN,
			  page->budget / BUDGET_PER_SITE);
	size_t count = ht_page_has_scan(page) ? HT_COST_COUNT : HT_EVENT_COST_COUNT;
	struct ht_ranking rankings[HT_COST_COUNT];
	for (enum ht_cost cost = 0; cost < count; cost++)
		rankings[cost] = ht_sites_rank(sites, cost, most, 0);
	if (count > HT_COST_UNREACHABLE && !report->options->top)
		ht_ranking_include_direct(&rankings[HT_COST_UNREACHABLE]);
	ht_rankings_add_contexts(sites, rankings, count);
	ht_json_open(&page->json, "rankings", '{');
	for (enum ht_cost cost = 0; cost < count; cost++) {
		ht_json_open(&page->json, ht_cost_infos[cost].key, '[');
		ht_for_each (ranked, &rankings[cost]) {
			ht_report_check_name(report, ranked->site->span, &ranked->site->costs);
			open_row(page, ranked->site, ranked->site->costs.of[cost], &ranked->context,
				 is_listed);
			ht_json_close(&page->json, '}');
		}
		ht_json_close(&page->json, ']');
		free(rankings[cost].items);
	}
	ht_json_close(&page->json, '}');
}

void ht_page_write_growth(struct ht_page *page, bool *is_listed)
{
	struct ht_json *json = &page->json;
	const struct ht_sites *sites = ht_report_sites(page->report);
	struct ht_growth growth = ht_growth_find(sites, true);
	const struct ht_rising_site *clearest = ht_clear_growth(page->report->profile, &growth);
	size_t kept = MIN(growth.count, page->budget / BUDGET_PER_RISING_SITE + 1);
	HT_AUTO_FREE struct ht_site_context *contexts = ht_growth_contexts(sites, &growth, kept);
	ht_json_open(json, "growth", '{');
	ht_json_integer(json, "shortRecordings", (int64_t)growth.short_processes);
	ht_json_integer(json, "leftOut", (int64_t)(growth.count - kept));
	ht_json_open(json, "sites", '[');
	for (size_t i = 0; i < kept; i++) {
		const struct ht_rising_site *site = &growth.items[i];
		open_row(page, &sites->all.items[site->site], site->rise_bytes, &contexts[i],
			 is_listed);
		ht_json_string(json, "trend", ht_trend_names[site->kind]);
		ht_json_bool(json, "isGrowth", i < growth.growing);
		ht_json_bool(json, "isOfCaller", site->caller);
		ht_json_bool(json, "isFinding", site == clearest);
		ht_json_integer(json, "bytesPerSecond", site->bytes_per_second);
		ht_json_integer(json, "fromMs", site->from_ms);
		ht_json_integer(json, "untilMs", site->until_ms);
		ht_json_integer(json, "recording", site->process);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
	ht_json_close(json, '}');
	free(growth.items);
}

struct neighbour_order {
	struct ht_costs scale; /* The magnitudes of all of the neighbours' costs. */
};

static double weigh_neighbour(const struct neighbour_order *order, const struct ht_neighbour *row)
{
	double weight = 0;
	for (int cost = 0; cost < HT_COST_COUNT; cost++)
		weight +=
			(double)llabs(row->costs.of[cost]) / (double)MAX(order->scale.of[cost], 1);
	return weight;
}

static int heaviest_neighbour_first(const void *a, const void *b, void *order)
{
	return ht_compare(weigh_neighbour(order, b), weigh_neighbour(order, a));
}

/* The page sorts them by any cost, so each cost counts. The last row may pool the lightest. */
static void write_neighbours(struct ht_page *page, const char *key, struct ht_neighbours *rows)
{
	struct neighbour_order order = { 0 };
	ht_for_each (row, rows)
		for (int cost = 0; cost < HT_COST_COUNT; cost++)
			order.scale.of[cost] += llabs(row->costs.of[cost]);
	ht_sort(rows, heaviest_neighbour_first, &order);
	size_t most = LEAST_NEIGHBOURS + page->budget / BUDGET_PER_NEIGHBOUR;
	for (; rows->count > most; rows->count--) {
		struct ht_neighbour *rest = &rows->items[most - 1];
		ht_costs_add(&rest->costs, &ht_last(rows)->costs, 1);
		rest->span = HT_SPAN_REMAINDER;
	}
	ht_json_open(&page->json, key, '[');
	ht_for_each (row, rows) {
		ht_json_open(&page->json, NULL, '{');
		write_frame(page, "frame", row->span);
		ht_page_write_costs(page, "costs", &row->costs);
		ht_json_close(&page->json, '}');
	}
	ht_json_close(&page->json, ']');
}

static void write_habits(struct ht_page *page, const struct ht_site_details *details)
{
	const struct ht_profile *profile = page->report->profile;
	const struct ht_habits *habits = &details->habits;
	if (profile->knows_reallocs)
		ht_json_integer(&page->json, "reallocs", details->reallocs);
	if (ht_knows_lifetime(profile, details))
		ht_json_integer(&page->json, "lifetimeMs",
				ht_mean_per_call(habits->lifetime_ms, habits));
	struct ht_waste waste = ht_waste_of(profile, details->site, habits);
	if (waste.kind == HT_WASTE_NONE)
		return;
	struct ht_text text = { 0 };
	ht_describe_waste(page->report, &waste, &text);
	ht_page_write_text(page, "finding", ht_text_string(&text));
	ht_text_deinit(&text);
}

static void write_details(struct ht_page *page, struct ht_site_details *details)
{
	struct ht_json *json = &page->json;
	ht_json_open(json, NULL, '{');
	write_frame(page, "frame", details->site->span);
	ht_page_write_costs(page, "costs", &details->site->costs);
	ht_json_blocks(json, details->site->blocks, ht_page_has_scan(page));
	write_habits(page, details);
	write_neighbours(page, "callers", &details->callers);
	write_neighbours(page, "origins", &details->origins);
	ht_write_histogram(json, &details->histogram);
	ht_page_write_points(page, "course", &details->course, COURSE_POINTS);
	ht_json_close(json, '}');
}

void ht_page_write_site_details(struct ht_page *page, const bool *is_listed)
{
	struct ht_report *report = page->report;
	struct ht_selection selection;
	ht_select_listed_sites(&selection, ht_report_sites(report), is_listed);
	size_t count = selection.matches.count;
	HT_AUTO_FREE const struct ht_site **matches = ht_new(const struct ht_site *, count);
	for (size_t i = 0; i < count; i++)
		matches[i] = &selection.matches.items[i];
	struct ht_site_details *details = ht_site_details_create(
		ht_report_sites(report), &selection, matches, count, HT_COST_PEAK);
	ht_json_open(&page->json, "siteDetails", '[');
	for (size_t i = 0; i < count; i++)
		write_details(page, &details[i]);
	ht_json_close(&page->json, ']');
	ht_site_details_destroy(details, count);
	ht_selection_deinit(&selection);
}
