/* The JSON spelling of what several views and formats show: costs, spans and messages. */
#pragma once

#include "analyzer/report/json_writer.h"
#include "analyzer/report/report.h"

extern const char *const ht_span_kind_names[];

/* Writes null for an empty text. */
void ht_json_string_or_null(struct ht_json *json, const char *key, const char *text);
/* These three write several members into the open object; those of a scan only if has_scan. */
void ht_json_costs(struct ht_json *json, const struct ht_costs *costs, bool has_scan);
void ht_json_span(struct ht_json *json, const struct ht_report *report, uint32_t index);
void ht_json_blocks(struct ht_json *json, struct ht_block_counts blocks, bool has_scan);
/* Writes the members `via` and `callers`. `key` names the amount that each has of the site's. */
void ht_json_context(struct ht_json *json, const struct ht_report *report,
		     const struct ht_site_context *context, const char *key);
void ht_json_integer_or_null(struct ht_json *json, const char *key, int64_t value, bool is_known);
void ht_json_messages(struct ht_json *json, const char *key, const struct ht_messages *messages);
