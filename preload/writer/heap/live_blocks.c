#include "preload/writer/heap/live_blocks.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "preload/writer/base/failure.h"
#include "preload/writer/base/tables.h"

enum {
	FEW_SLOTS = 1 << 14,
	GROWN_SLOTS = 1 << 20,
	REVIEW_EVENTS = 1 << 13,
	CROWDED_SHARE = 8,
	CROWDED_REVIEWS = 32
};

void ht_live_blocks_init(struct ht_live_blocks *live, bool expects_few, size_t shard_count)
{
	size_t slots = expects_few ? FEW_SLOTS : (size_t)1 << HT_RECENT_BITS;
	size_t size = slots * sizeof(*live->recent);
	*live = (struct ht_live_blocks){
		.recent = expects_few ? ht_allocate_table(size) : ht_allocate_hot_table(size),
		.recent_mask = slots - 1,
		.births = ht_allocate_table(sizeof(*live->births) * HT_MAX_BIRTHS),
		.shards = ht_allocate_table(sizeof(*live->shards) * shard_count),
		.shard_count = shard_count,
	};
	for (size_t i = 0; i < shard_count; i++)
		live->shards[i].covered.has_layers = true;
}

_Static_assert(FEW_SLOTS >= HT_MAX_SHARDS << HT_PAGE_SLOT_BITS, "no two shards share a slot");

static struct ht_live_shard *shard_of(const struct ht_live_blocks *live, uint64_t address)
{
	return &live->shards[ht_shard_key(address) & (live->shard_count - 1)];
}

static inline void retire(struct ht_live_blocks *live, struct ht_live_shard *shard,
			  struct ht_recent_block *slot)
{
	uint64_t address = slot->address;
	slot->address = 0;
	shard->retired++;
	ht_check_memory(ht_old_blocks_add(&shard->old, address, ht_recent_take(live, slot)));
}

static uint64_t *vacated_entry(struct ht_live_shard *shard, uint64_t address)
{
	return &shard->vacated[address * 0x9e3779b97f4a7c15u >> (64 - HT_VACATED_BITS)];
}

struct ht_live_block ht_live_blocks_make_room(struct ht_live_blocks *live, uint64_t address)
{
	struct ht_recent_block *slot = ht_recent_slot(live, address);
	if (slot->address == address)
		return ht_recent_take(live, slot);
	struct ht_live_shard *shard = shard_of(live, address);
	if (slot->info)
		retire(live, shard, slot);
	/* A block must come this way before it can grow old, so no entry outlives its truth. */
	uint64_t *vacated = vacated_entry(shard, address);
	if (*vacated == address) {
		*vacated = 0;
		return (struct ht_live_block){ 0 };
	}
	if (ht_old_blocks_rule_out(&shard->old, address))
		return (struct ht_live_block){ 0 };
	return ht_old_blocks_take(&shard->old, address);
}

void ht_live_blocks_put_back(struct ht_live_blocks *live, uint64_t address,
			     struct ht_live_block block)
{
	struct ht_recent_block *slot = ht_recent_slot(live, address);
	struct ht_live_shard *shard = shard_of(live, address);
	/* Both shortcuts would say that it is not among the old blocks. */
	if (slot->address == address)
		slot->address = 0;
	*vacated_entry(shard, address) = 0;
	ht_check_memory(ht_old_blocks_add(&shard->old, address, block));
}

struct ht_live_block ht_live_blocks_take_old(struct ht_live_blocks *live, uint64_t address)
{
	struct ht_live_shard *shard = shard_of(live, address);
	shard->taken_old++;
	*vacated_entry(shard, address) = address;
	return ht_old_blocks_take(&shard->old, address);
}

void ht_live_blocks_cover(struct ht_live_blocks *live, uint64_t address, struct ht_live_block block)
{
	ht_check_memory(ht_old_blocks_add(&shard_of(live, address)->covered, address, block));
}

struct ht_live_block ht_live_blocks_take_covered(struct ht_live_blocks *live, uint64_t address)
{
	return ht_old_blocks_take(&shard_of(live, address)->covered, address);
}

void ht_live_blocks_visit(const struct ht_live_blocks *live, ht_block_visitor *visit, void *context)
{
	for (size_t i = 0; i < live->shard_count; i++) {
		ht_old_blocks_visit(&live->shards[i].covered, visit, context);
		ht_old_blocks_visit(&live->shards[i].old, visit, context);
	}
	for (size_t i = 0; i <= live->recent_mask; i++)
		if (live->recent[i].info)
			visit(context, live->recent[i].address, live->recent[i].info);
}

static void retire_all(struct ht_live_blocks *live)
{
	for (size_t i = 0; i <= live->recent_mask; i++)
		if (live->recent[i].info)
			retire(live, shard_of(live, live->recent[i].address), &live->recent[i]);
}

void ht_live_blocks_enlarge(struct ht_live_blocks *live, size_t slots)
{
	if (slots <= live->recent_mask + 1)
		return;
	retire_all(live);
	munmap(live->recent, sizeof(*live->recent) * (live->recent_mask + 1));
	live->recent = ht_allocate_hot_table(sizeof(*live->recent) * slots);
	live->recent_mask = slots - 1;
}

/*
 * The table is crowded if many blocks are retired and many old ones are released. If that lasts, it
 * grows, once. A heap that only grows or only shrinks would gain nothing from a larger table.
 */
void ht_live_blocks_review(struct ht_live_blocks *live, size_t events)
{
	live->events += (uint32_t)events;
	if (live->events < REVIEW_EVENTS)
		return;
	uint32_t crowd = live->events / CROWDED_SHARE;
	uint32_t retired = 0, taken_old = 0;
	for (struct ht_live_shard *shard = live->shards; shard != live->shards + live->shard_count;
	     shard++) {
		retired += shard->retired;
		taken_old += shard->taken_old;
		shard->retired = shard->taken_old = 0;
	}
	bool is_crowded = retired > crowd && taken_old > crowd;
	live->crowded_reviews = is_crowded ? live->crowded_reviews + 1 : 0;
	live->events = 0;
	if (live->crowded_reviews >= CROWDED_REVIEWS)
		ht_live_blocks_enlarge(live, GROWN_SLOTS);
}

uint32_t ht_live_blocks_number_birth(struct ht_live_blocks *live, struct ht_birth birth)
{
	/* Old blocks hold their births in full, so with no recent block every number is free. */
	if (live->birth_count == HT_MAX_BIRTHS) {
		retire_all(live);
		live->birth_count = 0;
	}
	live->births[live->birth_count] = birth;
	return live->birth_count++;
}
