/* All of a process's memory at one residency reading as a table, with advice on what stands out. */
#pragma once

#include "analyzer/fold/blame.h"

struct ht_memory_row {
	struct ht_footprint footprint;
	const char *key; /* In JSON. */
	const char *label;
	uint32_t span;	  /* Of a call site; else 0. */
	bool is_part;	  /* It breaks down the nearest row above that is not a part. */
	bool is_estimate; /* It follows from the live bytes of a sampled recording. */
};

struct ht_memory_table {
	HT_ARRAY(struct ht_memory_row) rows; /* Those that are not parts add up to `total`. */
	struct ht_footprint total;	     /* The kernel's. */
	struct ht_messages findings;
};

/* The profile must have a reading. Beyond most_parts, the smallest parts of a row are pooled. */
void ht_memory_table_init(struct ht_memory_table *table, struct ht_folding *folding,
			  size_t most_parts);
void ht_memory_table_deinit(struct ht_memory_table *table);
