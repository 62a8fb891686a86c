/* The parts of the JSON report that the browser report's data shares. */
#pragma once

#include "analyzer/report/export/json_writer.h"
#include "analyzer/report/report.h"

extern const char *const ht_span_kind_names[];

/* Writes a member for each cost. */
void ht_json_costs(struct ht_json *json, const struct ht_costs *costs);
/* Writes the whole report as one value. */
void ht_json_report(struct ht_json *document, const char *key, struct ht_report *report);
