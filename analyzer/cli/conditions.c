#include "analyzer/cli/conditions.h"

#include <ctype.h>
#include <inttypes.h>
#include <stddef.h>

#include "analyzer/profile/names.h"
#include "analyzer/report/units.h"
#include "common/base/duration.h"
#include "common/base/size.h"

#define COST(cost) offsetof(struct ht_totals, costs.of[cost])
#define FIELD(name) offsetof(struct ht_totals, name)

enum total_unit {
	BYTES,
	COUNT,
	MILLISECONDS
};

struct ht_total_info {
	const char *key; /* As in JSON. */
	const char *name;
	size_t offset;
	enum total_unit unit;
};

static const struct ht_total_info totals[] = {
	{ "peak_bytes", "peak", COST(HT_COST_PEAK), BYTES },
	{ "allocations", "calls", COST(HT_COST_ALLOCATIONS), COUNT },
	{ "allocated_bytes", "allocated", COST(HT_COST_ALLOCATED), BYTES },
	{ "temporary", "temporary", COST(HT_COST_TEMPORARY), COUNT },
	{ "temporary_bytes", "temporary_bytes", COST(HT_COST_TEMPORARY_BYTES), BYTES },
	{ "temporary_per_thread", "temporary_per_thread", FIELD(temporary_per_thread), COUNT },
	{ "leaked_bytes", "leaked", COST(HT_COST_LEAKED), BYTES },
	{ "leaked_bytes", "live", COST(HT_COST_LEAKED), BYTES },
	{ "suppressed_bytes", "suppressed", FIELD(suppressed_bytes), BYTES },
	{ "peak_rss_bytes", "rss", FIELD(peak_rss_bytes), BYTES },
	{ "peak_rss_bytes", "peak_rss", FIELD(peak_rss_bytes), BYTES },
	{ "runtime_ms", "runtime", FIELD(runtime_ms), MILLISECONDS },
};

/* Whether the text is digits with an optional point, and then exactly `suffix`. */
static bool parse_number(const char *text, const char *suffix, long double *ret)
{
	char *end;
	*ret = strtold(text, &end);
	return end != text && (size_t)(end - text) <= strspn(text, "0123456789.") &&
	       *ret <= 1e18L && !strcmp(end, suffix);
}

/* is_in_ms says that the total's name ends in `_ms`, so that a bare number is not in seconds. */
static bool parse_limit(const char *text, bool is_in_ms, struct ht_condition *condition)
{
	condition->is_percent = parse_number(text, "%", &condition->limit);
	if (condition->is_percent || (is_in_ms && parse_number(text, "", &condition->limit)))
		return true;
	if (condition->total->unit == MILLISECONDS) {
		int64_t ms = 0;
		bool is_duration = ht_parse_duration(text, HT_DURATION_PLAIN_NUMBER, &ms);
		condition->limit = ms;
		return is_duration;
	}
	struct ht_size size;
	if (!ht_parse_size(text, HT_KILO_DECIMAL, &size))
		return false;
	/* Totals are whole numbers, so every fraction compares as a half does. */
	condition->limit = size.value + (size.has_fraction ? 0.5L : 0);
	return !size.has_byte_unit || condition->total->unit == BYTES;
}

struct ht_error *ht_condition_parse(const char *text, struct ht_condition *ret)
{
	*ret = (struct ht_condition){ .text = text };
	HT_AUTO_FREE char *compact = ht_new(char, strlen(text) + 1);
	for (size_t from = 0, to = 0; text[from]; from++)
		if (!isspace((unsigned char)text[from]))
			compact[to++] = text[from];
	char *sign = compact + strcspn(compact, "<>=");
	size_t sign_length = strspn(sign, "<>=");
	const char *limit = sign + sign_length;
	for (size_t i = 0; i < sign_length; i++)
		ret->holds_if[sign[i] - '<'] = true; /* <, = and > are consecutive in ASCII. */
	*sign = '\0';
	for (char *dash = compact; (dash = strchr(dash, '-'));)
		*dash = '_';
	for (size_t i = 0; i < HT_COUNT(totals) && !ret->total; i++)
		if (!strcasecmp(compact, totals[i].key) || !strcasecmp(compact, totals[i].name))
			ret->total = &totals[i];
	if (!sign_length || sign_length > 2)
		return ht_error_create(
			"expected a comparison such as 'peak>100M', in quotes so that "
			"the shell leaves the > alone");
	if (!ret->total)
		return ht_error_create("the total must be peak, allocations, allocated, temporary, "
				       "temporary-bytes, leaked, suppressed, rss or runtime");
	ret->is_growth = *limit == '+' || *limit == '-';
	if (!parse_limit(limit + ret->is_growth, ht_ends_with(compact, "_ms"), ret))
		return ht_error_create("the limit must be like 100M, 64KiB, 2.5s, +10M or +5%%");
	ret->limit = *limit == '-' ? -ret->limit : ret->limit;
	ret->is_growth |= ret->is_percent;
	return NULL;
}

static int64_t figure_in(const struct ht_totals *in, const struct ht_total_info *total)
{
	int64_t figure;
	memcpy(&figure, (const char *)in + total->offset, sizeof(figure));
	return figure;
}

struct ht_error *ht_condition_check(const struct ht_condition *condition,
				    const struct ht_profile *profile)
{
	const struct ht_total_info *total = condition->total;
	/* In a diff the totals are already changes. */
	int64_t figure = figure_in(&profile->totals, total);
	int64_t base = figure_in(&profile->base, total);
	long double limit =
		condition->is_percent ? condition->limit * base / 100 : condition->limit;
	if (!condition->holds_if[1 + ht_compare((long double)figure, limit)])
		return NULL;
	static const char *const units[] = {
		[BYTES] = " bytes", [COUNT] = "", [MILLISECONDS] = " ms"
	};
	if (profile->is_diff)
		return ht_error_create("check failed: %s: %s changed by %s%s%s, from %s",
				       condition->text, total->name, figure > 0 ? "+" : "",
				       ht_format_count(figure).text, units[total->unit],
				       ht_format_count(base).text);
	return ht_error_create("check failed: %s: %s is %s%s%s", condition->text, total->name,
			       profile->sample_bytes ? "an estimated " : "",
			       ht_format_count(figure).text, units[total->unit]);
}
