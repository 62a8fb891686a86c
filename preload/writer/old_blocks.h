/*
 * Live blocks at about seven bytes each, for heaps with many millions. A block is an offset in its
 * page and the number of a cohort: the blocks of one site, thread and tick.
 */
#pragma once

#include "common/base/array.h"
#include "common/base/index_map.h"

/* In this order a birth fills the first register that passes it. */
struct ht_block {
	uint32_t tick;
	uint32_t thread;
	uint32_t site;
};

enum {
	HT_RECENT_COHORTS = 1 << 13
};

struct ht_cohort {
	struct ht_block block; /* In an unused cohort, site links to the next such. */
	uint32_t members;
};

struct ht_old_page {
	uint16_t *offsets; /* `capacity` of them, followed by as many cohort numbers. */
	uint32_t count;	   /* In an unused page, it links to the next such. */
	uint32_t capacity;
};

/* Zero-initialise it. Index 0 of both arrays is never used. */
struct ht_old_blocks {
	struct ht_index_map directory;
	HT_ARRAY(struct ht_old_page) pages;
	HT_ARRAY(struct ht_cohort) cohorts;
	uint32_t unused_page;
	uint32_t unused_cohort;
	uint32_t recent_cohorts[HT_RECENT_COHORTS];
};

/* Returns false when memory runs out. */
bool ht_old_blocks_add(struct ht_old_blocks *blocks, uint64_t address, struct ht_block block);
/* Removes the newest block at address. The result's site is 0 if there is none. */
struct ht_block ht_old_blocks_take(struct ht_old_blocks *blocks, uint64_t address);
void ht_old_blocks_deinit(struct ht_old_blocks *blocks);
