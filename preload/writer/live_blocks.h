/*
 * The blocks that are live, by address. Most die young, so they first go into a direct-mapped table
 * that costs one load and no search. One that a newcomer displaces steps aside within its cache
 * line, and if that is full the oldest there moves to the old blocks.
 */
#pragma once

#include "common/base/compiler.h"
#include "preload/writer/old_blocks.h"

enum {
	HT_YOUNG_BITS = 17,
	HT_MAX_BIRTHS = 1 << 16
};

struct ht_young_block {
	uint64_t address; /* 0 marks a free slot. */
	uint32_t site;
	uint32_t birth;
};

/* A tick and a thread, numbered so that a young block fits in 16 bytes. */
struct ht_birth {
	uint32_t tick;
	uint32_t thread;
};

struct ht_live_blocks {
	struct ht_young_block *young;
	size_t young_mask; /* The number of slots, less 1. */
	struct ht_birth *births;
	uint32_t birth_count;
	struct ht_old_blocks old;
	/* For stepping aside, which is no use in a heap that only grows. Releases earn it. */
	uint32_t credit;
	/* Since the last review. */
	uint32_t events;
	uint32_t retired;
	uint32_t taken_displaced;
	uint32_t taken_old;	  /* Of those. */
	uint32_t crowded_reviews; /* In a row. */
};

void ht_live_blocks_init(struct ht_live_blocks *live, bool expects_few);

/* When it returns 0 the numbering has begun anew, and every earlier number is void. */
uint32_t ht_live_blocks_number_birth(struct ht_live_blocks *live, struct ht_birth birth);
/* Call after a batch of events. It may move the young table. */
void ht_live_blocks_review(struct ht_live_blocks *live, size_t events);
void ht_live_blocks_displace(struct ht_live_blocks *live, struct ht_young_block *slot);
struct ht_block ht_live_blocks_take_displaced(struct ht_live_blocks *live, uint64_t address);

static inline struct ht_young_block *ht_young_slot(const struct ht_live_blocks *live,
						   uint64_t address)
{
	/* Neighbours stay neighbours, while arenas at like offsets do not pile up. */
	uint64_t region = (address >> (HT_YOUNG_BITS + 2)) * 0x9e3779b97f4a7c15u;
	return &live->young[((address >> 4) + (region >> 40)) & live->young_mask];
}

static inline void ht_live_blocks_add(struct ht_live_blocks *live, struct ht_young_block block)
{
	struct ht_young_block *slot = ht_young_slot(live, block.address);
	if (ht_unlikely(slot->address))
		ht_live_blocks_displace(live, slot);
	*slot = block;
}

static inline struct ht_block ht_young_take(const struct ht_live_blocks *live,
					    struct ht_young_block *slot)
{
	slot->address = 0;
	struct ht_birth birth = live->births[slot->birth];
	return (struct ht_block){ birth.tick, birth.thread, slot->site };
}

/* The result's site is 0 if no block is there. */
static inline struct ht_block ht_live_blocks_take(struct ht_live_blocks *live, uint64_t address)
{
	struct ht_young_block *slot = ht_young_slot(live, address);
	return ht_likely(slot->address == address) ? ht_young_take(live, slot)
						   : ht_live_blocks_take_displaced(live, address);
}
