#include "preload/writer/heap/restatement.h"

#include "preload/writer/output/heap_records.h"

/* Returns the new info of `count` blocks that are alike. */
static uint32_t restate(struct ht_info_transfer *transfer, uint32_t earlier, uint32_t thread,
			uint32_t count)
{
	const struct ht_info_table *infos = transfer->infos;
	uint32_t info = ht_info_transfer(transfer, earlier);
	struct ht_thread_label label = ht_thread_label_of(thread);
	struct ht_accounted_allocation allocation = { infos->entries[info].number };
	while (count--)
		ht_print_allocation(infos->output, &label, allocation);
	return info;
}

static void restate_cohorts(struct ht_info_transfer *transfer, struct ht_old_blocks *blocks)
{
	for (size_t i = 1; i < blocks->cohorts.count; i++) {
		struct ht_cohort *cohort = &blocks->cohorts.items[i];
		if (cohort->members)
			cohort->block.info = restate(transfer, cohort->block.info,
						     cohort->block.thread, cohort->members);
	}
}

void ht_heap_restate(struct ht_heap *heap, struct ht_info_transfer *transfer)
{
	struct ht_live_blocks *live = &heap->live;
	const struct ht_info_entry *earlier = transfer->earlier.entries;
	uint32_t last_number = heap->last_number;
	heap->last_number = heap->no_number;
	/* These come first, since the first `a` record is meant for a single block. */
	for (size_t i = 0; i <= live->recent_mask; i++) {
		struct ht_recent_block *block = &live->recent[i];
		if (!block->info)
			continue;
		bool was_last = earlier[block->info].number == last_number;
		block->info = restate(transfer, block->info, live->births[block->birth].thread, 1);
		if (was_last)
			heap->last_number = heap->infos.entries[block->info].number;
	}
	for (size_t i = 0; i < heap->resizes.count; i++) {
		struct ht_live_block *block = &heap->resizes.items[i].block;
		if (block->info)
			block->info = restate(transfer, block->info, block->thread, 1);
	}
	for (size_t i = 0; i < live->shard_count; i++) {
		restate_cohorts(transfer, &live->shards[i].old);
		restate_cohorts(transfer, &live->shards[i].covered);
	}
}
