/* The JSON report as one value, which the browser report embeds in its own data. */
#pragma once

#include "analyzer/report/json_parts.h"

void ht_json_report(struct ht_json *json, const char *key, struct ht_report *report);
