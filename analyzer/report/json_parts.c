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

void ht_json_costs(struct ht_json *json, const struct ht_costs *costs)
{
	for (int cost = 0; cost < HT_COST_COUNT; cost++)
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

void ht_json_messages(struct ht_json *json, const char *key, const struct ht_messages *messages)
{
	ht_json_open(json, key, '[');
	ht_for_each (message, messages)
		ht_json_string(json, NULL, *message);
	ht_json_close(json, ']');
}
