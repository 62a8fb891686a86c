/* All of a process's memory as one table, and what stands out in it. */
#pragma once

#include "analyzer/fold/folding.h"

struct ht_memory_row {
	struct ht_footprint footprint;
	const char *key; /* In JSON. */
	const char *label;
	uint32_t span; /* Of a call site; else 0. */
	bool is_part;  /* Of the last row that is not. */
};

struct ht_memory_table {
	HT_ARRAY(struct ht_memory_row) rows; /* Those that are no part add up to `total`. */
	struct ht_footprint total;	     /* The kernel's. */
	struct ht_messages findings;
};

/* The profile must have a sample. Beyond most_parts, the smallest parts of a row are pooled. */
void ht_memory_table_init(struct ht_memory_table *table, struct ht_folding *folding,
			  size_t most_parts);
void ht_memory_table_deinit(struct ht_memory_table *table);
