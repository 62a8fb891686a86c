/*
 * An area is all the mappings of one kind, call stack and name. Residency readings are written by
 * area. An area's index stays valid until the recording is rotated.
 */
#pragma once

#include "common/base/array.h"
#include "common/base/index_map.h"
#include "common/format/memory_words.h"
#include "preload/writer/output/output.h"

struct ht_area_usage {
	uint64_t reserved;
	uint64_t accessible;
	uint64_t resident;
};

struct ht_mapped_area {
	enum ht_mapping_kind kind;
	uint32_t trace;
	uint64_t caller; /* The address that mmap was called from, or 0. */
	char *name;
	uint32_t number;	    /* In the file; 0 until it has had a usage. */
	struct ht_area_usage usage; /* Being added up for the current reading. */
	struct ht_area_usage written;
};

struct ht_area_table {
	HT_ARRAY(struct ht_mapped_area) all;
	struct ht_index_map by_key;
	/* The set of callers whose mappings have been seen to hold heap blocks. */
	struct ht_index_map heap_callers;
	uint32_t written_count;
};

/* Returns an index into `all`, which may move. */
uint32_t ht_areas_find(struct ht_area_table *areas, enum ht_mapping_kind kind, uint32_t trace,
		       const char *name);
/* The area that a reading counts it under: only anonymous mappings are told apart by stack. */
uint32_t ht_areas_row(struct ht_area_table *areas, uint32_t area);
/* Writes the usages that have changed, and zeroes them all for the next reading. */
void ht_areas_write_usage(struct ht_area_table *areas, struct ht_output *output);
void ht_areas_deinit(struct ht_area_table *areas);
