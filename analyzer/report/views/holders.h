/* What the browser report shares with the view of --holders. */
#pragma once

#include "analyzer/report/report.h"
#include "analyzer/views/holders.h"

/* Appends the root's name, such as "stack of thread 2 (worker)". */
void ht_append_root(const struct ht_report *report, const struct ht_holder_forest *forest,
		    const struct ht_root *root, struct ht_text *out);
