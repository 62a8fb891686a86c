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
 *
 * Each address belongs to one *shard*, which owns its home slot and has old and covered blocks of
 * its own. Threads may work on addresses of different shards at the same time.
 */
#pragma once

#include "common/base/compiler.h"
#include "preload/protocol/protocol.h"
#include "preload/writer/heap/old_blocks.h"

enum {
	HT_RECENT_BITS = 17,
	HT_VACATED_BITS = 12,
	HT_MAX_BIRTHS = 1 << 16,
	HT_MAX_SHARDS = 8,
	HT_PAGE_SLOT_BITS = HT_OLD_PAGE_SHIFT - 4 /* The slots of one page are in one shard. */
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

struct ht_live_shard {
	/* Since the last review. */
	_Alignas(HT_CACHE_LINE) uint32_t retired;
	uint32_t taken_old; /* Releases that missed the recent blocks. */

	struct ht_old_blocks old;
	struct ht_old_blocks covered;
	uint64_t vacated[1 << HT_VACATED_BITS]; /* Direct-mapped. */
};

struct ht_live_blocks {
	_Alignas(HT_CACHE_LINE) struct ht_recent_block *recent;
	size_t recent_mask; /* The number of slots, less 1. */
	struct ht_birth *births;
	uint32_t birth_count;
	struct ht_live_shard *shards;
	size_t shard_count;

	uint32_t events;	  /* Since the last review. */
	uint32_t crowded_reviews; /* In a row; see ht_live_blocks_review(). */
};

/*
 * Where in memory a pointer leads. Its top 16 bits may hold a tag: the program's, that of arm64's
 * memory tagging, or the top bit, which the shim sets for the blocks of pools.
 */
static inline uint64_t ht_untagged(uint64_t pointer)
{
	return pointer & (((uint64_t)1 << 48) - 1);
}

/* shard_count is a power of two, up to HT_MAX_SHARDS. */
void ht_live_blocks_init(struct ht_live_blocks *live, bool expects_few, size_t shard_count);

/* If it returns 0, the numbering has started again, and earlier numbers must not be used. */
uint32_t ht_live_blocks_number_birth(struct ht_live_blocks *live, struct ht_birth birth);
/* Gives the recent table at least this many slots, which is a power of two. */
void ht_live_blocks_enlarge(struct ht_live_blocks *live, size_t slots);
/* Call after a batch of events. It may move the recent table. */
void ht_live_blocks_review(struct ht_live_blocks *live, size_t events);

/* Makes room for a block at address. Returns the live block that had that address, if any. */
struct ht_live_block ht_live_blocks_make_room(struct ht_live_blocks *live, uint64_t address);

/* Undoes ht_live_blocks_make_room() or ht_live_blocks_take(), which has returned this block. */
void ht_live_blocks_put_back(struct ht_live_blocks *live, uint64_t address,
			     struct ht_live_block block);

/* Keeps a block that has been taken, or that ht_live_blocks_make_room() has returned. */
void ht_live_blocks_cover(struct ht_live_blocks *live, uint64_t address,
			  struct ht_live_block block);
/* Removes the last block that was covered at address. The result's info is 0 if there is none. */
struct ht_live_block ht_live_blocks_take_covered(struct ht_live_blocks *live, uint64_t address);

void ht_live_blocks_visit(const struct ht_live_blocks *live, ht_block_visitor *visit,
			  void *context);

/* The slow path of ht_live_blocks_take(). */
struct ht_live_block ht_live_blocks_take_old(struct ht_live_blocks *live, uint64_t address);

/*
 * Neighbouring blocks get neighbouring slots, which is kind to the cache. Each region is shifted by
 * its hash, because arenas are aligned alike and would share the same slots.
 */
static inline size_t ht_home_index(uint64_t address)
{
	uint64_t region = (address >> (HT_RECENT_BITS + 2)) * 0x9e3779b97f4a7c15u;
	return (size_t)((address >> 4) + (region >> 49 << HT_PAGE_SLOT_BITS));
}

/* The address's home slot. */
static inline struct ht_recent_block *ht_recent_slot(const struct ht_live_blocks *live,
						     uint64_t address)
{
	return &live->recent[ht_home_index(address) & live->recent_mask];
}

/* Modulo any number of shards, this is the address's shard. */
static inline uint8_t ht_shard_key(uint64_t address)
{
	return (uint8_t)(ht_home_index(address) >> HT_PAGE_SLOT_BITS);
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

/* Returns false, and changes nothing, if the address has a block already. */
static inline bool ht_live_blocks_try_add(struct ht_live_blocks *live, struct ht_recent_block block)
{
	struct ht_recent_block *slot = ht_recent_slot(live, block.address);
	if (ht_unlikely(slot->address != block.address || slot->info)) {
		struct ht_live_block older = ht_live_blocks_make_room(live, block.address);
		if (ht_unlikely(older.info)) {
			ht_live_blocks_put_back(live, block.address, older);
			return false;
		}
	}
	*slot = block;
	return true;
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
