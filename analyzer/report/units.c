#include "analyzer/report/units.h"

#include <inttypes.h>
#include <stdio.h>

struct ht_figure ht_format_share(int64_t part, int64_t whole)
{
	struct ht_figure figure = { "" };
	double percent = whole ? 100.0 * (double)part / (double)whole : 0;
	if (percent > 0 && percent < 1)
		strcpy(figure.text, "<1%");
	else if (whole)
		snprintf(figure.text, sizeof(figure.text), "%.0f%%",
			 part < whole && percent > 99 ? 99 : percent);
	return figure;
}

struct ht_figure ht_format_amount(const struct ht_profile *profile, int64_t amount, bool is_bytes)
{
	struct ht_figure figure;
	snprintf(figure.text, sizeof(figure.text), "%s%s%.30s",
		 profile->sample_bytes && amount ? "~" : "",
		 profile->is_diff && amount > 0 ? "+" : "",
		 is_bytes ? ht_format_bytes(amount).text : ht_format_count(amount).text);
	return figure;
}

struct ht_figure ht_format_cost(const struct ht_profile *profile, enum ht_cost cost, int64_t amount)
{
	return ht_format_amount(profile, amount, ht_cost_infos[cost].is_bytes);
}

struct ht_figure ht_format_blocks(const struct ht_profile *profile, int64_t blocks)
{
	struct ht_figure figure;
	snprintf(figure.text, sizeof(figure.text), "%.28s block%s",
		 ht_format_amount(profile, blocks, false).text, llabs(blocks) == 1 ? "" : "s");
	return figure;
}

const char *ht_cost_label(const struct ht_profile *profile, enum ht_cost cost)
{
	if (cost == HT_COST_LEAKED && profile->ends_early)
		return "live";
	return cost == HT_COST_ALLOCATIONS ? "calls" : ht_cost_infos[cost].name;
}
