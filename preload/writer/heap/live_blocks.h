/*
 * The live blocks, by address, in two tables.
 *
 * Most blocks are released soon, so a new one goes among the *recent blocks*: a direct-mapped table
 * in which a lookup is one load. Each address has one *home slot* there. If a new block finds its
 * home slot taken, the occupant is *retired* to the *old blocks*, which are slower but take far
 * less room.
 *
 * The tables hold one block for each address, so every new address must be looked for in both. Two
 * shortcuts spare most searches of the old blocks. A slot keeps its address after a release, and an
 * address that has just left the old blocks is noted as *vacated*. Allocators reuse such addresses
 * first, and neither can be among the old blocks.
 *
 * A block can be *covered* by another at its address, as when one pool carves up a block of
 * another. It then waits in a third table, until a release finds nothing in the first two.
 */
#pragma once

#include "common/base/compiler.h"
#include "preload/writer/heap/old_blocks.h"

enum {
	HT_RECENT_BITS = 17,
	HT_VACATED_BITS = 12,
	HT_MAX_BIRTHS = 1 << 16
};

struct ht_recent_block {
	uint64_t address;
	uint32_t info;	/* 0 marks a free slot. */
	uint32_t birth; /* An index into the births. */
};

/* When and by which thread a block was allocated. Numbering these keeps a slot to 16 bytes. */
struct ht_birth {
	uint32_t tick;
	uint32_t thread;
};

struct ht_live_blocks {
	struct ht_recent_block *recent;
	size_t recent_mask; /* The number of slots, less 1. */
	struct ht_birth *births;
	uint32_t birth_count;

	/* Since the last review. */
	uint32_t events;
	uint32_t retired;
	uint32_t taken_old; /* Releases that missed the recent blocks. */

	uint32_t crowded_reviews; /* In a row; see ht_live_blocks_review(). */

	struct ht_old_blocks old;
	struct ht_old_blocks covered;
	uint64_t vacated[1 << HT_VACATED_BITS]; /* Direct-mapped. */
};

void ht_live_blocks_init(struct ht_live_blocks *live, bool expects_few);

/* If it returns 0, the numbering has started again, and earlier numbers must not be used. */
uint32_t ht_live_blocks_number_birth(struct ht_live_blocks *live, struct ht_birth birth);
/* Gives the recent table at least this many slots, which is a power of two. */
void ht_live_blocks_enlarge(struct ht_live_blocks *live, size_t slots);
/* Call after a batch of events. It may move the recent table. */
void ht_live_blocks_review(struct ht_live_blocks *live, size_t events);

/* Makes room for a block at address. Returns the live block that had that address, if any. */
struct ht_live_block ht_live_blocks_make_room(struct ht_live_blocks *live, uint64_t address);

/* Keeps a block that has been taken, or that ht_live_blocks_make_room() has returned. */
void ht_live_blocks_cover(struct ht_live_blocks *live, uint64_t address,
			  struct ht_live_block block);
/* Removes the last block that was covered at address. The result's info is 0 if there is none. */
struct ht_live_block ht_live_blocks_take_covered(struct ht_live_blocks *live, uint64_t address);

void ht_live_blocks_visit(const struct ht_live_blocks *live, ht_block_visitor *visit,
			  void *context);

/* The slow path of ht_live_blocks_take(). */
struct ht_live_block ht_live_blocks_take_old(struct ht_live_blocks *live, uint64_t address);

/* The address's home slot. */
static inline struct ht_recent_block *ht_recent_slot(const struct ht_live_blocks *live,
						     uint64_t address)
{
	/*
	 * Neighbouring blocks get neighbouring slots, which is kind to the cache. Each region is
	 * shifted by its hash, because arenas are aligned alike and would share the same slots.
	 */
	uint64_t region = (address >> (HT_RECENT_BITS + 2)) * 0x9e3779b97f4a7c15u;
	return &live->recent[((address >> 4) + (region >> 40)) & live->recent_mask];
}

/* If not, ht_live_blocks_make_room() must come before ht_live_blocks_add(). */
static inline bool ht_live_blocks_has_room(const struct ht_live_blocks *live, uint64_t address)
{
	const struct ht_recent_block *slot = ht_recent_slot(live, address);
	return slot->address == address && !slot->info;
}

static inline void ht_live_blocks_add(struct ht_live_blocks *live, struct ht_recent_block block)
{
	*ht_recent_slot(live, block.address) = block;
}

static inline struct ht_live_block ht_recent_take(const struct ht_live_blocks *live,
						  struct ht_recent_block *slot)
{
	struct ht_birth birth = live->births[slot->birth];
	uint32_t info = slot->info;
	slot->info = 0;
	return (struct ht_live_block){ birth.tick, birth.thread, info };
}

/* Removes the block at address, unless it is covered. The result's info is 0 if there is none. */
static inline struct ht_live_block ht_live_blocks_take(struct ht_live_blocks *live,
						       uint64_t address)
{
	struct ht_recent_block *slot = ht_recent_slot(live, address);
	return ht_likely(slot->address == address) ? ht_recent_take(live, slot)
						   : ht_live_blocks_take_old(live, address);
}
