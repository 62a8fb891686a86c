#include "analyzer/report/json_parts.h"

const char *const ht_span_kind_names[] = {
	[HT_SPAN_ROOT] = "root",	   [HT_SPAN_RECURSION] = "recursion",
	[HT_SPAN_REMAINDER] = "remainder", [HT_SPAN_NO_STACK] = "no-stack",
	[HT_SPAN_FRAME] = "frame",	   [HT_SPAN_COLLAPSED] = "collapsed",
};

void ht_json_string_or_null(struct ht_json *json, const char *key, const char *text)
{
	ht_json_string(json, key, *text ? text : NULL);
}

void ht_json_costs(struct ht_json *json, const struct ht_costs *costs, bool has_scan)
{
	for (int cost = 0; cost < (has_scan ? HT_COST_COUNT : HT_EVENT_COST_COUNT); cost++)
		ht_json_integer(json, ht_cost_infos[cost].key, costs->of[cost]);
}

void ht_json_span(struct ht_json *json, const struct ht_report *report, uint32_t index)
{
	const struct ht_span *span = ht_span_at(report->folding, index);
	ht_json_string(json, "name", span->name);
	ht_json_string_or_null(json, "file", span->file);
	ht_json_integer(json, "line", span->line);
	ht_json_string_or_null(json, "module", span->module);
	ht_json_string_or_null(json, "crate", span->crate);
	if (span->flags & HT_SPAN_IS_INFERRED)
		ht_json_bool(json, "inferred", true);
}

void ht_json_blocks(struct ht_json *json, struct ht_block_counts blocks, bool has_scan)
{
	ht_json_integer(json, "peak_blocks", blocks.at_peak);
	ht_json_integer(json, "live_blocks", blocks.live);
	if (!has_scan)
		return;
	ht_json_integer(json, "unreachable_blocks", blocks.unreachable);
	ht_json_integer(json, "indirect_bytes", blocks.indirect.bytes);
	ht_json_integer(json, "indirect_blocks", blocks.indirect.blocks);
}

static void write_share(struct ht_json *json, const char *key, const struct ht_report *report,
			const struct ht_span_share *share, const char *amount_key)
{
	ht_json_open(json, key, '{');
	ht_json_span(json, report, share->span);
	ht_json_integer(json, amount_key, share->amount);
	ht_json_close(json, '}');
}

void ht_json_context(struct ht_json *json, const struct ht_report *report,
		     const struct ht_site_context *context, const char *key)
{
	if (context->via.span)
		write_share(json, "via", report, &context->via, key);
	else
		ht_json_string(json, "via", NULL);
	ht_json_open(json, "callers", '[');
	for (int i = 0; i < HT_SITE_CALLERS && context->callers[i].span; i++)
		write_share(json, NULL, report, &context->callers[i], key);
	ht_json_close(json, ']');
}

void ht_json_integer_or_null(struct ht_json *json, const char *key, int64_t value, bool is_known)
{
	if (is_known)
		ht_json_integer(json, key, value);
	else
		ht_json_string(json, key, NULL);
}

void ht_json_messages(struct ht_json *json, const char *key, const struct ht_messages *messages)
{
	ht_json_open(json, key, '[');
	ht_for_each (message, messages)
		ht_json_string(json, NULL, *message);
	ht_json_close(json, ']');
}
