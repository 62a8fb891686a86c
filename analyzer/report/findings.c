#include "analyzer/report/findings.h"

enum {
	/* Growth is clear from this size and duration, if it is also a hundredth of its process's
	 * peak. */
	CLEAR_GROWTH_BYTES = 10000,
	CLEAR_GROWTH_SHARE = 100,
	CLEAR_GROWTH_MS = 100
};

struct site_finding {
	const char *kind; /* In JSON. */
	uint32_t span;
	struct ht_text text;
};

struct site_findings {
	struct site_finding *items;
	size_t count;
	size_t capacity;
};

static bool is_clear(const struct ht_profile *profile, const struct ht_rising_site *site)
{
	int64_t peak = profile->processes.items[site->process].totals.costs.of[HT_COST_PEAK];
	return site->until_ms - site->from_ms >= CLEAR_GROWTH_MS &&
	       site->rise_bytes >= CLEAR_GROWTH_BYTES &&
	       site->rise_bytes >= peak / CLEAR_GROWTH_SHARE;
}

const struct ht_rising_site *ht_clear_growth(const struct ht_profile *profile,
					     const struct ht_growth *growth)
{
	for (size_t i = 0; i < growth->growing; i++)
		if (!growth->items[i].caller && is_clear(profile, &growth->items[i]))
			return &growth->items[i];
	return NULL;
}

static void find_growth(struct ht_report *report, struct site_findings *findings)
{
	const struct ht_profile *profile = report->profile;
	const struct ht_sites *sites = ht_report_sites(report);
	struct ht_growth growth = ht_growth_find(sites, false);
	const struct ht_rising_site *site = ht_clear_growth(profile, &growth);
	if (site) {
		struct site_finding finding = { .kind = "growth",
						.span = sites->all.items[site->site].span };
		ht_append_span(report, finding.span, &finding.text);
		ht_text_printf(&finding.text, " %s by %s from %s to %s",
			       site->kind == HT_TREND_GROWING ? "keeps growing," : "grew",
			       ht_format_amount(profile, site->rise_bytes, true).text,
			       ht_format_time(site->from_ms).text,
			       ht_format_time(site->until_ms).text);
		if (site->kind == HT_TREND_STOPPED)
			ht_text_printf(&finding.text, ", and has kept that");
		ht_text_printf(&finding.text, "; --growth shows its callers%s",
			       growth.growing > 1 ? ", and other such sites" : "");
		ht_push(findings, finding);
	}
	free(growth.items);
}

void ht_describe_waste(const struct ht_report *report, const struct ht_waste *waste,
		       struct ht_text *out)
{
	const int64_t *costs = waste->site->costs.of;
	struct ht_figure calls =
		ht_format_amount(report->profile, costs[HT_COST_ALLOCATIONS], false);
	const char *share = waste->share >= 0.9	  ? "nearly all"
			    : waste->share >= 0.6 ? "most"
						  : "about half";
	ht_append_span(report, waste->site->span, out);
	if (waste->kind == HT_WASTE_REGROWTH)
		ht_text_printf(
			out,
			" regrows a buffer: %s of its %s calls, for %s in all, replace a block by "
			"a larger one; reserve the size first, or reuse the buffer",
			share, calls.text,
			ht_format_amount(report->profile, costs[HT_COST_ALLOCATED], true).text);
	else
		ht_text_printf(
			out,
			" makes %s blocks, and %s live for less than about 20 ms, though they are "
			"not temporary; reuse them, or take them from the stack or an arena",
			calls.text, share);
}

/* Only the largest of each kind, which keeps the summary short. */
static void find_waste(struct ht_report *report, struct site_findings *findings)
{
	static const char *const kinds[] = {
		[HT_WASTE_REGROWTH] = "regrowth", [HT_WASTE_SHORT_LIVES] = "short-lived"
	};
	struct ht_wastes wastes = ht_wastes_find(ht_report_sites(report));
	bool is_found[HT_COUNT(kinds)] = { 0 };
	ht_for_each (waste, &wastes) {
		if (is_found[waste->kind])
			continue;
		is_found[waste->kind] = true;
		struct site_finding finding = { .kind = kinds[waste->kind],
						.span = waste->site->span };
		ht_describe_waste(report, waste, &finding.text);
		ht_push(findings, finding);
	}
	free(wastes.items);
}

/* The caller frees `items` and each text. */
static struct site_findings find_all(struct ht_report *report)
{
	struct site_findings findings = { 0 };
	if (report->profile->is_diff)
		return findings;
	find_growth(report, &findings);
	find_waste(report, &findings);
	return findings;
}

void ht_print_findings(struct ht_report *report)
{
	struct site_findings findings = find_all(report);
	if (findings.count)
		fputc('\n', report->out);
	ht_for_each (finding, &findings) {
		ht_print_message(report, HT_INK_HEADING, "finding", ht_text_string(&finding->text));
		ht_text_deinit(&finding->text);
	}
	free(findings.items);
}

void ht_write_findings(struct ht_json *json, struct ht_report *report)
{
	struct site_findings findings = find_all(report);
	ht_json_open(json, "findings", '[');
	ht_for_each (finding, &findings) {
		ht_json_open(json, NULL, '{');
		ht_json_string(json, "kind", finding->kind);
		ht_json_span(json, report, finding->span);
		ht_json_string(json, "text", ht_text_string(&finding->text));
		ht_json_close(json, '}');
		ht_text_deinit(&finding->text);
	}
	ht_json_close(json, ']');
	free(findings.items);
}
