/* A histogram's text and JSON, for the views that show one. */
#pragma once

#include "analyzer/report/views/view.h"
#include "analyzer/views/histogram.h"

/* `heading` is that of the sizes, and shares are of all_calls. */
void ht_print_histogram(struct ht_report *report, const char *heading,
			const struct ht_histogram *histogram, int64_t all_calls);
/* Writes the member `histogram`. */
void ht_write_histogram(struct ht_json *json, const struct ht_histogram *histogram);
