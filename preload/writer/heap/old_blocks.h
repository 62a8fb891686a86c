/*
 * Live blocks at about seven bytes each, for heaps with many millions. They are grouped by 8 KiB
 * page of the address space. A block is stored as its offset in the page and the
 * index of its *cohort*: an entry that blocks of the same allocation info, thread and tick share.
 */
#pragma once

#include "common/base/array.h"
#include "common/base/index_map.h"

/* With this order, tick and thread are returned together in one register, as they are loaded. */
struct ht_live_block {
	uint32_t tick;
	uint32_t thread;
	uint32_t info; /* The index of its allocation info; 0 stands for no block. */
};

enum {
	HT_OLD_PAGE_SHIFT = 13,
	HT_RECENT_COHORTS = 1 << 12
};

struct ht_cohort {
	struct ht_live_block
		block; /* In an unused cohort, info is the index of the next unused one. */
	uint32_t members;
};

struct ht_cohort_hint {
	uint32_t hash; /* It spares most looks at a cohort that differs, which would miss the cache.
			*/
	uint32_t index;
};

struct ht_old_page {
	uint16_t *offsets; /* `capacity` of them, followed by as many cohort numbers. */
	uint32_t count;	   /* In an unused page, it is the index of the next unused one. */
	uint32_t capacity;
};

/* Zero-initialize it. Index 0 of both arrays is never used. */
struct ht_old_blocks {
	bool has_layers;	       /* Blocks may share an address, so their order is kept. */
	struct ht_index_map directory; /* From a page's number to its index in `pages`. */
	HT_ARRAY(struct ht_old_page) pages;
	HT_ARRAY(struct ht_cohort) cohorts;
	uint32_t unused_page; /* This and the next are the heads of free lists. */
	uint32_t unused_cohort;
	uint64_t empty_page; /* The number, plus 1, of the last page that a search found empty. */
	/* A cache by hash. After a miss there are two equal cohorts, which only costs room. */
	struct ht_cohort_hint recent_cohorts[HT_RECENT_COHORTS];
};

/* Returns false when memory runs out. */
bool ht_old_blocks_add(struct ht_old_blocks *blocks, uint64_t address, struct ht_live_block block);
/* Removes the newest block at address. The result's info is 0 if there is none. */
struct ht_live_block ht_old_blocks_take(struct ht_old_blocks *blocks, uint64_t address);
typedef void ht_block_visitor(void *context, uint64_t address, uint32_t info);
/* In no order. */
void ht_old_blocks_visit(const struct ht_old_blocks *blocks, ht_block_visitor *visit,
			 void *context);
void ht_old_blocks_deinit(struct ht_old_blocks *blocks);

/* True only if there is no block at address. A growing heap asks about one page many times. */
static inline bool ht_old_blocks_rule_out(const struct ht_old_blocks *blocks, uint64_t address)
{
	return (address >> HT_OLD_PAGE_SHIFT) + 1 == blocks->empty_page;
}
