#include "preload/writer/tally.h"

#include <sys/param.h>

#include "preload/writer/output/deferred.h"

enum {
	PREFETCH_BYTES = 1024
};

/* Whether it has a number and a plain size. */
HT_HOT_PATH bool is_ordinary(struct ht_info_entry info)
{
	return !((info.number & HT_UNNUMBERED) | (info.size_code & HT_LARGE_SIZE));
}

void ht_tally(struct ht_dispatcher *dispatcher, struct ht_matched_cursor *cursor,
	      const struct ht_ordered_event *end)
{
	struct ht_heap *heap = dispatcher->heap;
	struct ht_output *output = dispatcher->output;
	const struct ht_ring_user *users = dispatcher->users.items;
	const struct ht_info_entry *infos = heap->infos.entries;
	const struct ht_ordered_event *event = cursor->event;
	char *at = ht_output_reserve_deferred(output);
	end = event + MIN((size_t)(end - event),
			  (size_t)(output->limit - at) / sizeof(struct ht_deferred_record));

	uint64_t live = heap->totals.live_bytes, peak = heap->totals.peak_bytes;
	uint32_t allocations = 0, temporary = 0;
	uint32_t last_number = heap->last_number, last_thread = output->last_thread;
	for (; event != end; event++) {
		/* Another core has had the chunk, and the infos lie anywhere. */
		__builtin_prefetch(at + PREFETCH_BYTES, 1);
		uint32_t thread = users[event->ring].label.thread;
		uint32_t flags = thread != last_thread ? HT_DEFERRED_OTHER_THREAD : 0;
		struct ht_deferred_record *record = (void *)at;
		if (event->kind == HT_EVENT_ALLOC) {
			__builtin_prefetch(&infos[event[HT_LOOKAHEAD].index]);
			struct ht_info_entry info = infos[event->index];
			if (ht_unlikely(!is_ordinary(info)))
				break;
			live += info.size_code;
			peak = MAX(peak, live);
			allocations++;
			record->number = last_number = info.number;
		} else if (ht_likely(event->kind == HT_EVENT_RELEASE)) {
			const struct ht_live_block **block =
				&cursor->blocks[event->shard_key & cursor->matcher_mask];
			__builtin_prefetch(&infos[(*block)[HT_LOOKAHEAD].info]);
			struct ht_info_entry info = infos[(*block)->info];
			uint32_t age = heap->tick - (*block)->tick;
			if (ht_unlikely(!is_ordinary(info) || !(*block)->info ||
					age >= HT_DEFERRED_AGE_LIMIT))
				break;
			live -= info.size_code;
			temporary += info.number == last_number;
			last_number = heap->no_number;
			flags |= HT_DEFERRED_RELEASE | age << HT_DEFERRED_AGE_SHIFT;
			record->number = info.number;
			record->owner = (*block)++->thread;
		} else {
			break;
		}
		record->flags_and_age = htole32(flags);
		record->thread = last_thread = thread;
		at += sizeof(*record);
	}

	heap->totals.live_bytes = live;
	heap->totals.peak_bytes = peak;
	heap->totals.allocations += allocations;
	heap->totals.temporary += temporary;
	heap->last_number = last_number;
	output->last_thread = last_thread;
	output->cursor = at;
	cursor->event = event;
}
