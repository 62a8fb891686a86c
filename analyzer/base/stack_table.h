/* A recording's `s`, `i` and `t` records. Index 0 of each means none. */
#pragma once

#include "analyzer/base/intern.h"

struct ht_frame {
	uint32_t function; /* This and file are numbers in `strings`. */
	uint32_t file;
	uint32_t line : 31;
	uint32_t is_inferred : 1; /* The file is a guess from the code. */
};

/* An address. It has at least one frame, which may be all zero; the innermost is first. */
struct ht_ip {
	uint64_t address;
	uint32_t module;
	uint32_t first_frame;
	uint32_t frame_count;
	bool is_generated; /* It is code that lies in no module, and not a marker. */
	uint8_t marker;	   /* 0, or 1 plus an ht_marker. */
};

struct ht_trace {
	uint32_t ip;
	uint32_t parent; /* The caller, whose index is always lower. */
};

#define HT_SEVERAL_BUILDS UINT32_MAX

/* A hash of a build id is odd. An even one is of the module's size, so builds may share it. */
static inline bool ht_is_build_id(uint32_t build)
{
	return build % 2 && build != HT_SEVERAL_BUILDS;
}

struct ht_stack_table {
	struct ht_interner strings; /* All printable. */
	HT_ARRAY(struct ht_frame) frames;
	HT_ARRAY(struct ht_ip) ips;
	HT_ARRAY(struct ht_trace) traces;
	/* From a module's base name to a hash of its build. In a merge, it may be
	 * HT_SEVERAL_BUILDS. */
	struct ht_index_map builds;
};

static inline void ht_stack_table_init(struct ht_stack_table *table)
{
	*table = (struct ht_stack_table){ 0 };
	ht_push(&table->frames, (struct ht_frame){ 0 });
	ht_push(&table->ips, (struct ht_ip){ .frame_count = 1 });
	ht_push(&table->traces, (struct ht_trace){ 0 });
}

static inline void ht_stack_table_deinit(struct ht_stack_table *table)
{
	ht_interner_deinit(&table->strings);
	ht_index_map_deinit(&table->builds);
	free(table->frames.items);
	free(table->ips.items);
	free(table->traces.items);
}

static inline const struct ht_frame *ht_ip_frames(const struct ht_stack_table *table,
						  const struct ht_ip *ip)
{
	return &table->frames.items[ip->first_frame];
}
