/* What the summary points out without being asked: clear growth, and calls that could be saved. */
#pragma once

#include "analyzer/report/json_parts.h"
#include "analyzer/report/terminal.h"
#include "analyzer/views/waste.h"

void ht_print_findings(struct ht_report *report);
/* Writes the member `findings`. */
void ht_write_findings(struct ht_json *json, struct ht_report *report);
/* The site whose growth the summary mentions, or NULL. */
const struct ht_rising_site *ht_clear_growth(const struct ht_profile *profile,
					     const struct ht_growth *growth);
/* Appends a sentence on what is wasted, and what to do about it. */
void ht_describe_waste(const struct ht_report *report, const struct ht_waste *waste,
		       struct ht_text *out);
