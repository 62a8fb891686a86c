/* One scan: from the program's live blocks and its memory to the findings. */
#pragma once

#include "preload/writer/scan/findings.h"
#include "preload/writer/scan/variables.h"

/* Zero-initialize it. */
struct ht_heap_snapshot {
	struct ht_scan_regions regions;
	struct ht_scan_nodes nodes;
	struct ht_pointer_graph graph;
	struct ht_variable_names names;
	struct ht_scan_findings findings;
};

struct ht_snapshot_request {
	struct ht_region_sources sources;
	const struct ht_scan_caller
		*caller; /* NULL, or the last thread, which ptrace has not stopped. */
	bool is_limited; /* Refuse a program that is large. */
};

/* The program must stand still for this step, and may run during the next. */
struct ht_error *ht_heap_snapshot_read(struct ht_heap_snapshot *snapshot,
				       const struct ht_snapshot_request *request);
/* Fills in the findings. Returns false when memory runs out. */
bool ht_heap_snapshot_analyze(struct ht_heap_snapshot *snapshot, struct ht_lookup *lookup);
void ht_heap_snapshot_deinit(struct ht_heap_snapshot *snapshot);

/* The part of the limit that can be checked before the program is stopped. */
struct ht_error *ht_check_heap_size(const struct ht_heap *heap);
