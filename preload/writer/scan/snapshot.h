/* One scan of a program that stands still: from its live blocks and its memory to the findings. */
#pragma once

#include "preload/writer/scan/findings.h"
#include "preload/writer/scan/variables.h"

/* Zero-initialize it. */
struct ht_heap_snapshot {
	struct ht_scan_regions regions;
	struct ht_scan_nodes nodes;
	struct ht_variable_names names;
	struct ht_scan_findings findings;
};

struct ht_snapshot_request {
	struct ht_region_sources sources;
	const struct ht_scan_caller
		*caller; /* NULL, or the last thread, which ptrace has not stopped. */
	bool is_limited; /* Refuse a program that is large. */
	struct ht_lookup *lookup;
};

struct ht_error *ht_heap_snapshot_take(struct ht_heap_snapshot *snapshot,
				       const struct ht_snapshot_request *request);
void ht_heap_snapshot_deinit(struct ht_heap_snapshot *snapshot);

/* The part of the limit that can be checked before the program is stopped. */
struct ht_error *ht_check_heap_size(const struct ht_heap *heap);
