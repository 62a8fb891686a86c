/* What a report says of the scan that its figures come from, or of why there is none. */
#pragma once

#include "analyzer/report/json_parts.h"

void ht_describe_scans(const struct ht_profile *profile, struct ht_messages *lines);
/* Prints those lines, once in each text report. */
void ht_print_scans(struct ht_report *report);
/* Writes the members `scans` and `scan_notes`. */
void ht_write_scans(struct ht_json *json, const struct ht_profile *profile);
