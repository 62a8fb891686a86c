#include "preload/writer/tally.h"

#include <sys/param.h>

#include "preload/writer/output/deferred.h"

enum {
	PREFETCH_BYTES = 1024
};

/* Copies of what the heap and the output hold. Every store to the text could change those. */
struct tally {
	bool is_matched; /* A constant, so that the compiler makes two versions. */
	struct ht_heap *heap;
	const struct ht_info_entry *infos;
	uint64_t live_bytes;
	uint32_t last_number;
	uint32_t last_thread;
	char *at;
};

HT_HOT_PATH bool is_usual(struct ht_info_entry info)
{
	return !((info.number & HT_UNNUMBERED) | (info.size_code & HT_LARGE_SIZE));
}

HT_HOT_PATH bool can_release(const struct tally *tally, struct ht_live_block block)
{
	return block.info && tally->infos[block.info].size_code < HT_LARGE_SIZE &&
	       (!tally->is_matched || tally->heap->tick - block.tick < HT_DEFERRED_AGE_LIMIT);
}

HT_HOT_PATH bool switch_thread(struct tally *tally, const struct ht_ring_user *user)
{
	bool is_other = user->label.thread != tally->last_thread;
	tally->last_thread = user->label.thread;
	return is_other;
}

HT_HOT_PATH void defer(struct tally *tally, uint32_t flags_and_age, bool is_other_thread,
		       uint32_t number, uint32_t owner)
{
	flags_and_age |= is_other_thread ? HT_DEFERRED_OTHER_THREAD : 0;
	*(struct ht_deferred_record *)tally->at =
		(struct ht_deferred_record){ htole32(flags_and_age), number, tally->last_thread,
					     owner };
	tally->at += sizeof(struct ht_deferred_record);
}

HT_HOT_PATH void count_allocation(struct tally *tally, const struct ht_ring_user *user,
				  struct ht_info_entry info)
{
	struct ht_heap_totals *totals = &tally->heap->totals;
	totals->allocations++;
	tally->live_bytes += info.size_code;
	totals->peak_bytes = MAX(totals->peak_bytes, tally->live_bytes);
	tally->last_number = info.number;
	bool is_other_thread = switch_thread(tally, user);
	if (tally->is_matched)
		defer(tally, 0, is_other_thread, info.number, 0);
	else
		tally->at = ht_emit_allocation(tally->at, info.number, &user->label.field,
					       is_other_thread);
}

HT_HOT_PATH void count_release(struct tally *tally, const struct ht_ring_user *user,
			       struct ht_live_block block)
{
	struct ht_heap *heap = tally->heap;
	struct ht_info_entry info = tally->infos[block.info];
	tally->live_bytes -= info.size_code;
	heap->totals.temporary += info.number == tally->last_number;
	tally->last_number = heap->no_number;
	uint32_t age = heap->tick - block.tick;
	bool is_other_thread = switch_thread(tally, user);
	if (tally->is_matched)
		defer(tally, HT_DEFERRED_RELEASE | age << HT_DEFERRED_AGE_SHIFT, is_other_thread,
		      info.number, block.thread);
	else
		tally->at = ht_emit_release(
			tally->at, (struct ht_hot_release){ .info = info.number,
							    .age = age,
							    .thread = &user->label.field,
							    .is_other_thread = is_other_thread,
							    .owner = block.thread,
							    .is_other_owner = block.thread !=
									      tally->last_thread });
}

/* The functions that return a bool change nothing if that is false. */
HT_HOT_PATH bool add_block(struct tally *tally, struct ht_ring_user *user,
			   const struct ht_ordered_event *event)
{
	struct ht_heap *heap = tally->heap;
	if (!tally->is_matched)
		return ht_live_blocks_try_add(
			&heap->live,
			(struct ht_recent_block){ event->word, event->index,
						  ht_heap_birth(heap, &user->caller) });
	__builtin_prefetch((const char *)event + PREFETCH_BYTES);
	__builtin_prefetch(&tally->infos[event[HT_LOOKAHEAD].index]);
	return true;
}

HT_HOT_PATH bool take_block(struct tally *tally, struct ht_batch_cursor *cursor,
			    const struct ht_ordered_event *event, struct ht_live_block *ret)
{
	if (tally->is_matched) {
		const struct ht_live_block **next = ht_matched_block(cursor, event);
		__builtin_prefetch((const char *)*next + PREFETCH_BYTES);
		__builtin_prefetch(&tally->infos[(*next)[HT_LOOKAHEAD].info]);
		*ret = **next;
		if (ht_unlikely(!can_release(tally, *ret)))
			return false;
		++*next;
		return true;
	}
	*ret = ht_live_blocks_take(&tally->heap->live, event->word);
	if (ht_likely(can_release(tally, *ret)))
		return true;
	if (ret->info)
		ht_live_blocks_put_back(&tally->heap->live, event->word, *ret);
	return false;
}

/* Whether the last resize of all is this thread's, and of a usual block. */
HT_HOT_PATH bool can_finish_resize(const struct tally *tally, const struct ht_ring_user *user)
{
	size_t count = tally->heap->resizes.count;
	const struct ht_pending_resize *resizes = tally->heap->resizes.items;
	return count && resizes[count - 1].thread == user->caller.thread &&
	       can_release(tally, resizes[count - 1].block);
}

HT_HOT_PATH bool count_event(struct tally *tally, struct ht_batch_cursor *cursor,
			     struct ht_ring_user *user, const struct ht_ordered_event *event)
{
	struct ht_heap *heap = tally->heap;
	struct ht_live_block block;
	if (event->kind == HT_EVENT_ALLOC) {
		struct ht_info_entry info = tally->infos[event->index];
		if (ht_unlikely(!is_usual(info) || !add_block(tally, user, event)))
			return false;
		count_allocation(tally, user, info);
	} else if (ht_likely(event->kind == HT_EVENT_RELEASE)) {
		if (ht_unlikely(!take_block(tally, cursor, event, &block)))
			return false;
		count_release(tally, user, block);
	} else if (event->kind == HT_EVENT_RESIZE_INTENT) {
		if (ht_unlikely(!take_block(tally, cursor, event, &block)))
			return false;
		ht_heap_begin_resize(heap, &user->caller, event->word, block);
	} else if (event->kind == HT_EVENT_RESIZED) {
		struct ht_info_entry info = tally->infos[event->index];
		if (ht_unlikely(!is_usual(info) || !can_finish_resize(tally, user) ||
				!add_block(tally, user, event)))
			return false;
		count_release(tally, user, heap->resizes.items[--heap->resizes.count].block);
		count_allocation(tally, user, info);
	} else {
		return false;
	}
	return true;
}

HT_HOT_PATH void count_events(struct ht_dispatcher *dispatcher, struct ht_batch_cursor *cursor,
			      bool is_matched)
{
	struct ht_heap *heap = dispatcher->heap;
	struct ht_output *output = dispatcher->output;
	struct ht_ring_user *users = dispatcher->users.items;
	char *at = is_matched ? ht_output_reserve_deferred(output) : ht_output_reserve(output);
	struct tally tally = { is_matched,
			       heap,
			       heap->infos.entries,
			       heap->totals.live_bytes,
			       heap->last_number,
			       output->last_thread,
			       at };
	/* An event makes at most two records. */
	size_t room = (size_t)(output->limit - at) /
		      (2 * (is_matched ? sizeof(struct ht_deferred_record) : HT_HOT_RECORD_ROOM));
	const struct ht_ordered_event *event = cursor->event,
				      *end = event + MIN((size_t)(cursor->end - event), room);
	for (; event != end && count_event(&tally, cursor, &users[event->ring], event); event++)
		__builtin_prefetch(tally.at + PREFETCH_BYTES,
				   1); /* Another core has had the chunk. */

	heap->totals.live_bytes = tally.live_bytes;
	heap->last_number = tally.last_number;
	output->last_thread = tally.last_thread;
	output->cursor = tally.at;
	cursor->event = event;
}

void ht_tally_unmatched(struct ht_dispatcher *dispatcher, struct ht_batch_cursor *cursor)
{
	count_events(dispatcher, cursor, false);
}

void ht_tally_matched(struct ht_dispatcher *dispatcher, struct ht_batch_cursor *cursor)
{
	count_events(dispatcher, cursor, true);
}
