/*
 * Heap accounting: which blocks are live, and the running totals. It is told of allocations and
 * releases in the order of their stamps, and returns what is to be printed for each
 * (output/accounted.h). It knows nothing of rings, and prints no event itself.
 *
 * totals.live_bytes is the sum of the sizes of the live blocks and of the blocks that are being
 * resized. A block whose thread died during a resize stays in that sum.
 */
#pragma once

#include "preload/writer/base/failure.h"
#include "preload/writer/base/inline.h"
#include "preload/writer/base/totals.h"
#include "preload/writer/heap/allocation_infos.h"
#include "preload/writer/heap/live_blocks.h"
#include "preload/writer/output/accounted.h"

/* A block that realloc is working on. Its address may already have been given to another block. */
struct ht_pending_resize {
	uint64_t address;
	struct ht_live_block block;
	uint32_t thread;
};

/* What accounting keeps for one sequence of a thread's calls. Zero-initialize it. */
struct ht_heap_caller {
	uint32_t thread;
	uint32_t birth;	      /* The number of (the current tick, `thread`) among the births. */
	uint32_t birth_epoch; /* `birth` is valid while this equals the heap's. */
};

struct ht_heap {
	struct ht_heap_totals totals;
	uint32_t tick;	      /* The number of `c` records so far. */
	uint32_t birth_epoch; /* Never 0. Raised whenever the callers' cached births go stale. */
	/* The `a` record of the last event if that allocated; otherwise no_number. */
	uint32_t last_number;
	uint32_t no_number; /* 0, as in heaptrack; but each part of a rotated recording has a 0. */
	uint64_t unknown_releases;	 /* Of an address that holds no live block. */
	struct ht_heap_totals estimates; /* Only when sampling. Calls are in 1/65536ths. */
	/* Oldest first. A signal handler can nest them, and make its thread change rings. */
	HT_ARRAY(struct ht_pending_resize) resizes;
	/* Those of the runtime, which count as released at exit but may still point to others. */
	HT_ARRAY(struct ht_address_span) runtime_blocks;
	bool has_small_tables; /* As a forked or sampled process has, until it has proved to be
				  busy. */
	struct ht_info_table infos;
	struct ht_live_blocks live;
};

/* The output is for the definitions of stacks and allocation infos. */
void ht_heap_init(struct ht_heap *heap, struct ht_output *output, const struct ht_start *start,
		  size_t shard_count);

/* Call after a batch of events. It may move the tables. */
void ht_heap_review(struct ht_heap *heap, size_t events);

/* The totals so far; estimates, in a sampled recording. */
struct ht_heap_totals ht_heap_current_totals(const struct ht_heap *heap);

/* Sets the time of the events that follow. */
void ht_heap_set_tick(struct ht_heap *heap, uint32_t tick);
/* The caller stands for another thread from here on. */
void ht_heap_caller_bind(struct ht_heap_caller *caller, uint32_t thread);

/* The last resize has failed: its block is live again, as old as it was. */
void ht_heap_cancel_resize(struct ht_heap *heap, struct ht_heap_caller *caller);
/* The last resize has done away with its block, which is returned for ht_heap_release(). */
struct ht_live_block ht_heap_finish_resize(struct ht_heap *heap, struct ht_heap_caller *caller);

/* The same for a block of the runtime, which is remembered. */
struct ht_live_block ht_heap_finish_runtime_block(struct ht_heap *heap,
						  struct ht_heap_caller *caller);

/* Takes the block of a resize that a signal handler has jumped out of, if there is one. */
struct ht_live_block ht_heap_take_abandoned(struct ht_heap *heap, uint64_t address);

/* The slow paths of the inline functions below. */
struct ht_live_block ht_heap_take_hidden(struct ht_heap *heap, uint64_t address);

void ht_heap_renew_birth(struct ht_heap *heap, struct ht_heap_caller *caller);
void ht_heap_estimate_allocation(struct ht_heap *heap, uint32_t info);
void ht_heap_estimate_release(struct ht_heap *heap, uint32_t info, bool is_temporary);

HT_HOT_PATH void ht_heap_totals_add(struct ht_heap_totals *totals, uint64_t calls, uint64_t bytes)
{
	totals->allocations += calls;
	totals->live_bytes += bytes;
	if (totals->live_bytes > totals->peak_bytes)
		totals->peak_bytes = totals->live_bytes;
}

/* Gives the info a number if it has none. Returns the info to charge this allocation to. */
HT_HOT_PATH uint32_t ht_heap_number_info(struct ht_heap *heap, uint32_t info)
{
	return ht_likely(heap->infos.entries[info].number < HT_UNNUMBERED)
		       ? info
		       : ht_infos_assign_number(&heap->infos, info);
}

/* The number of the birth of the caller's new blocks. */
HT_HOT_PATH uint32_t ht_heap_birth(struct ht_heap *heap, struct ht_heap_caller *caller)
{
	if (ht_unlikely(caller->birth_epoch != heap->birth_epoch))
		ht_heap_renew_birth(heap, caller);
	return caller->birth;
}

/* Counts a block that has been added to the live ones. Its info has a number. */
HT_HOT_PATH struct ht_accounted_allocation ht_heap_allocate(struct ht_heap *heap, uint32_t info)
{
	uint32_t number = heap->infos.entries[info].number;
	ht_heap_totals_add(&heap->totals, 1, ht_info_size(&heap->infos, info));
	if (ht_unlikely(heap->infos.sample_bytes))
		ht_heap_estimate_allocation(heap, info);
	heap->last_number = number;
	return (struct ht_accounted_allocation){ number };
}

/*
 * Takes the newest block at address out of the live ones, for ht_heap_release(). Its info is 0 if
 * there is none, as for a block from before the recording began; that release is to be ignored.
 */
HT_HOT_PATH struct ht_live_block ht_heap_take(struct ht_heap *heap, uint64_t address)
{
	struct ht_live_block block = ht_live_blocks_take(&heap->live, address);
	return ht_likely(block.info) ? block : ht_heap_take_hidden(heap, address);
}

/* block.info is not 0. */
HT_HOT_PATH struct ht_accounted_release
ht_heap_release(struct ht_heap *heap, struct ht_live_block block, bool is_sampled_temporary)
{
	uint32_t number = heap->infos.entries[block.info].number;
	heap->totals.live_bytes -= ht_infos_release(&heap->infos, block.info);
	heap->totals.temporary += heap->last_number == number;
	if (ht_unlikely(heap->infos.sample_bytes))
		ht_heap_estimate_release(heap, block.info, is_sampled_temporary);
	heap->last_number = heap->no_number;
	return (struct ht_accounted_release){ number, heap->tick - block.tick, block.thread,
					      is_sampled_temporary };
}

/* Sets aside a block that has been taken, whose address can now be reused. It releases nothing. */
HT_HOT_PATH void ht_heap_begin_resize(struct ht_heap *heap, const struct ht_heap_caller *caller,
				      uint64_t address, struct ht_live_block block)
{
	ht_check_memory(ht_array_push(
		&heap->resizes, (struct ht_pending_resize){ address, block, caller->thread }));
}
