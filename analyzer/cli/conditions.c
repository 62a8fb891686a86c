#include "analyzer/cli/conditions.h"

#include <ctype.h>
#include <inttypes.h>
#include <stddef.h>

#include "analyzer/profile/names.h"
#include "analyzer/report/units.h"
#include "analyzer/views/selection.h"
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
	{ "live_blocks", "blocks", FIELD(blocks.live), COUNT },
	{ "unreachable_bytes", "unreachable", COST(HT_COST_UNREACHABLE), BYTES },
	{ "unreachable_blocks", "unreachable_blocks", FIELD(blocks.unreachable), COUNT },
	{ "concurrent_peak_bytes", "concurrent_peak", FIELD(concurrent_peak_bytes), BYTES },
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

/* Takes `site:PATTERN:` or `crate:PATTERN:` off the text. A pattern may hold colons, and the rest
 * none. */
static struct ht_error *parse_scope(const char **text, struct ht_condition *condition)
{
	const char *first = strchr(*text, ':'), *last = strrchr(*text, ':');
	if (!first)
		return NULL;
	*text += strspn(*text, " \t");
	condition->is_of_crate = ht_starts_with(*text, "crate:");
	if (last <= first + 1 || !(condition->is_of_crate || ht_starts_with(*text, "site:")))
		return ht_error_create("expected a check such as 'site:PATTERN:peak>1M' or "
				       "'crate:NAME:calls>1000'");
	condition->pattern = strndup(first + 1, (size_t)(last - first - 1));
	ht_must(condition->pattern);
	*text = last + 1;
	return NULL;
}

struct ht_error *ht_condition_parse(const char *text, struct ht_condition *ret)
{
	*ret = (struct ht_condition){ .text = text };
	struct ht_error *error = parse_scope(&text, ret);
	if (error)
		return error;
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
				       "temporary-bytes, leaked, blocks, unreachable, "
				       "unreachable-blocks, suppressed, "
				       "concurrent-peak, rss or runtime");
	if (ret->pattern && ret->total->offset >= FIELD(concurrent_peak_bytes))
		return ht_error_create("a site or crate has only peak, allocations, allocated, "
				       "temporary, temporary-bytes, leaked, blocks, unreachable "
				       "and unreachable-blocks");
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

static void sum_selection(const struct ht_condition *condition, const struct ht_sites *sites,
			  struct ht_totals *sum, struct ht_totals *base,
			  struct ht_messages *warnings)
{
	const struct ht_profile *profile = sites->folding->profile;
	struct ht_selection selection;
	if (condition->is_of_crate)
		ht_select_crates(&selection, sites->folding, condition->pattern);
	else
		ht_select_sites(&selection, sites, condition->pattern);
	*sum = *base = (struct ht_totals){ 0 };
	ht_for_each (match, &selection.matches) {
		ht_costs_add(&sum->costs, &match->costs, 1);
		ht_block_counts_add(&sum->blocks, match->blocks, 1);
	}
	for (size_t i = 0; i < profile->base_stacks.count; i++) {
		const struct ht_stacks *stacks = &profile->base_stacks;
		if (!selection.of_stack[i])
			continue;
		ht_costs_add_stack(&base->costs, stacks, &stacks->items[i]);
		ht_block_counts_add_stack(&base->blocks, stacks, &stacks->items[i]);
	}
	if (!selection.matches.count)
		ht_messages_add(warnings,
				"--fail-if '%s': no %s that allocates matches `%s`, so its figure "
				"is 0; --by=%s lists them",
				condition->text, condition->is_of_crate ? "crate" : "site",
				condition->pattern, condition->is_of_crate ? "crate" : "site");
	ht_selection_deinit(&selection);
}

bool ht_condition_needs_scan(const struct ht_condition *condition)
{
	return condition->total->offset == COST(HT_COST_UNREACHABLE) ||
	       condition->total->offset == FIELD(blocks.unreachable);
}

struct ht_error *ht_condition_find_obstacle(const struct ht_condition *condition,
					    const struct ht_profile *profile)
{
	const struct ht_scans *scans = &profile->scans;
	if (!ht_condition_needs_scan(condition))
		return NULL;
	if (!ht_is_fully_scanned(scans))
		return ht_error_create("cannot check %s: %s", condition->text,
				       ht_profile_string(profile, scans->why_unscanned));
	if (scans->why_stale)
		return ht_error_create("cannot check %s: %s; to check an earlier scan, name it, as "
				       "with --at " HT_SCAN_MARK "#1",
				       condition->text,
				       ht_profile_string(profile, scans->why_stale));
	return NULL;
}

/* A program that was killed, or is still running, may have leaked since. */
static void warn_of_early_scan(const struct ht_condition *condition,
			       const struct ht_profile *profile, struct ht_messages *warnings)
{
	if (!ht_condition_needs_scan(condition) || profile->is_windowed)
		return;
	ht_for_each (attempt, &profile->scans.attempts) {
		if (!attempt->is_used || attempt->cause == HT_SCAN_AT_EXIT)
			continue;
		ht_messages_add(warnings,
				"--fail-if '%s' is about the scan requested at %.3f s, since there "
				"is none at exit",
				condition->text, (double)attempt->ms / 1000);
		return;
	}
}

struct ht_error *ht_condition_check(const struct ht_condition *condition,
				    const struct ht_profile *profile, const struct ht_sites *sites,
				    struct ht_messages *warnings)
{
	if (condition->total->offset == FIELD(concurrent_peak_bytes) && !profile->has_one_clock)
		return ht_error_create("check failed: %s: the concurrent peak is known only for "
				       "the processes of one run; use --with-children",
				       condition->text);
	warn_of_early_scan(condition, profile, warnings);
	struct ht_totals figures = profile->totals, base_figures = profile->base;
	if (condition->pattern)
		sum_selection(condition, sites, &figures, &base_figures, warnings);
	const struct ht_total_info *total = condition->total;
	/* In a diff the totals are already changes. */
	int64_t figure = figure_in(&figures, total);
	int64_t base = figure_in(&base_figures, total);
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
