#include "preload/writer/heap/heap.h"

#include <string.h>

#include "preload/writer/base/failure.h"

/* A sample stands for a number of calls that is not whole, so estimates are in fixed point. */
enum {
	CALL_FRACTION_BITS = 16
};

enum {
	CALLS_FOR_LARGE_TABLES = 1 << 20
};

void ht_heap_init(struct ht_heap *heap, struct ht_output *output, const struct ht_start *start,
		  size_t shard_count)
{
	*heap = (struct ht_heap){ .birth_epoch = 1,
				  .has_small_tables = start->is_forked || start->sample_bytes };
	ht_live_blocks_init(&heap->live, heap->has_small_tables, shard_count);
	ht_infos_init(&heap->infos, output, start);
}

void ht_heap_review(struct ht_heap *heap, size_t events)
{
	if (heap->has_small_tables && heap->totals.allocations >= CALLS_FOR_LARGE_TABLES) {
		heap->has_small_tables = false;
		ht_infos_enlarge_cache(&heap->infos);
		ht_live_blocks_enlarge(&heap->live, (size_t)1 << HT_RECENT_BITS);
	}
	ht_live_blocks_review(&heap->live, events);
}

struct ht_heap_totals ht_heap_current_totals(const struct ht_heap *heap)
{
	if (!heap->infos.sample_bytes)
		return heap->totals;
	struct ht_heap_totals totals = heap->estimates;
	totals.allocations >>= CALL_FRACTION_BITS;
	totals.temporary >>= CALL_FRACTION_BITS;
	return totals;
}

static uint64_t estimated_calls(uint64_t weight, uint64_t size)
{
	return size ? (uint64_t)((double)weight / (double)size * (1 << CALL_FRACTION_BITS)) : 0;
}

void ht_heap_estimate_allocation(struct ht_heap *heap, uint32_t info)
{
	uint64_t size = ht_info_size(&heap->infos, info);
	uint64_t weight = ht_infos_weight(&heap->infos, size);
	ht_heap_totals_add(&heap->estimates, estimated_calls(weight, size), weight);
}

void ht_heap_estimate_release(struct ht_heap *heap, uint32_t info, bool is_temporary)
{
	uint64_t size = ht_info_size(&heap->infos, info);
	uint64_t weight = ht_infos_weight(&heap->infos, size);
	heap->estimates.live_bytes -= weight;
	if (is_temporary)
		heap->estimates.temporary += estimated_calls(weight, size);
}

void ht_heap_set_tick(struct ht_heap *heap, uint32_t tick)
{
	heap->birth_epoch += tick != heap->tick;
	heap->tick = tick;
}

void ht_heap_caller_bind(struct ht_heap_caller *caller, uint32_t thread)
{
	caller->thread = thread;
	caller->birth_epoch = 0;
}

static uint32_t number_birth(struct ht_heap *heap, uint32_t tick, uint32_t thread)
{
	uint32_t birth =
		ht_live_blocks_number_birth(&heap->live, (struct ht_birth){ tick, thread });
	heap->birth_epoch += birth == 0;
	return birth;
}

void ht_heap_renew_birth(struct ht_heap *heap, struct ht_heap_caller *caller)
{
	caller->birth = number_birth(heap, heap->tick, caller->thread);
	caller->birth_epoch = heap->birth_epoch;
}

static struct ht_pending_resize remove_resize(struct ht_heap *heap, size_t index)
{
	struct ht_pending_resize *item = &heap->resizes.items[index], removed = *item;
	if (index != --heap->resizes.count)
		memmove(item, item + 1, (heap->resizes.count - index) * sizeof(*item));
	return removed;
}

/* The thread's latest. If it has none, the result holds no block. */
static struct ht_pending_resize pop_resize(struct ht_heap *heap, struct ht_heap_caller *caller)
{
	for (size_t i = heap->resizes.count; i--;)
		if (heap->resizes.items[i].thread == caller->thread)
			return remove_resize(heap, i);
	return (struct ht_pending_resize){ 0 };
}

struct ht_live_block ht_heap_take_abandoned(struct ht_heap *heap, uint64_t address)
{
	for (size_t i = heap->resizes.count; i--;)
		if (heap->resizes.items[i].address == address && heap->resizes.items[i].block.info)
			return remove_resize(heap, i).block;
	return (struct ht_live_block){ 0 };
}

struct ht_live_block ht_heap_take_hidden(struct ht_heap *heap, uint64_t address)
{
	struct ht_live_block covered = ht_live_blocks_take_covered(&heap->live, address);
	return covered.info ? covered : ht_heap_take_abandoned(heap, address);
}

void ht_heap_cancel_resize(struct ht_heap *heap, struct ht_heap_caller *caller)
{
	struct ht_pending_resize resize = pop_resize(heap, caller);
	if (!resize.block.info)
		return;
	struct ht_live_block other = ht_live_blocks_make_room(&heap->live, resize.address);
	if (other.info)
		ht_live_blocks_cover(&heap->live, resize.address, other);
	uint32_t birth = number_birth(heap, resize.block.tick, resize.block.thread);
	ht_live_blocks_add(&heap->live,
			   (struct ht_recent_block){ resize.address, resize.block.info, birth });
}

struct ht_live_block ht_heap_finish_resize(struct ht_heap *heap, struct ht_heap_caller *caller)
{
	return pop_resize(heap, caller).block;
}

struct ht_live_block ht_heap_finish_runtime_block(struct ht_heap *heap,
						  struct ht_heap_caller *caller)
{
	struct ht_pending_resize resize = pop_resize(heap, caller);
	if (!resize.block.info)
		return resize.block;
	uint64_t end = resize.address + ht_info_size(&heap->infos, resize.block.info);
	ht_check_memory(ht_array_push(&heap->runtime_blocks,
				      (struct ht_address_span){ resize.address, end }));
	return resize.block;
}
