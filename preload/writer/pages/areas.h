/* An area is all the mappings of one kind, call stack and name. Ranges carry its number. */
#pragma once

#include "common/base/array.h"
#include "common/base/index_map.h"
#include "common/format/memory_words.h"
#include "preload/writer/output.h"

struct ht_usage {
	uint64_t reserved;
	uint64_t accessible;
	uint64_t resident;
};

struct ht_area {
	enum ht_mapping_kind kind;
	uint32_t trace;
	uint64_t caller; /* Of mmap, or 0. */
	char *name;
	uint32_t number; /* In the file; 0 until it has had a usage. */
	struct ht_usage usage;
	struct ht_usage written;
};

struct ht_areas {
	HT_ARRAY(struct ht_area) all;
	struct ht_index_map by_key;
	struct ht_index_map heap_callers; /* What these map has been seen to hold heap blocks. */
	uint32_t written_count;
};

/* Returns an index into `all`, which may move. */
uint32_t ht_areas_find(struct ht_areas *areas, enum ht_mapping_kind kind, uint32_t trace,
		       const char *name);
/* The area that a sample counts it under: only anonymous mappings are told apart by stack. */
uint32_t ht_areas_row(struct ht_areas *areas, uint32_t area);
/* Writes the usages that have changed, and zeroes them all for the next sample. */
void ht_areas_write_usage(struct ht_areas *areas, struct ht_output *output);
