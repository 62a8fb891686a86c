#include "preload/writer/dispatch.h"

#include "preload/writer/base/failure.h"
#include "preload/writer/notes.h"
#include "preload/writer/tally.h"

enum {
	MAX_LAYERS = 8 /* Of blocks at one address. */
};

static void release(struct ht_dispatcher *dispatcher, const struct ht_ring_user *user,
		    struct ht_live_block block, bool is_sampled_temporary)
{
	if (block.info)
		ht_print_release(dispatcher->output, &user->label,
				 ht_heap_release(dispatcher->heap, block, is_sampled_temporary));
}

/*
 * Here and below, `matched` is NULL unless a matcher has applied the event to the live blocks. Then
 * it points to our place in that matcher's list.
 */
static struct ht_live_block take(struct ht_heap *heap, const struct ht_live_block **matched,
				 uint64_t address)
{
	if (!matched)
		return ht_heap_take(heap, address);
	struct ht_live_block block = *(*matched)++;
	return ht_likely(block.info) ? block : ht_heap_take_abandoned(heap, address);
}

/*
 * `older` was live at the address of this allocation, and may cover more blocks. Each of them that
 * could hold all those above it stays, covered. The others were released unseen.
 */
static __attribute__((cold, noinline)) void resolve_duplicate(struct ht_dispatcher *dispatcher,
							      const struct ht_ring_user *user,
							      struct ht_ordered_event event,
							      struct ht_live_block older)
{
	struct ht_heap *heap = dispatcher->heap;
	struct ht_live_block layers[MAX_LAYERS] = { { .info = event.index } };
	size_t count = 1;
	for (; older.info; older = ht_live_blocks_take_covered(&heap->live, event.word)) {
		bool stays = count < MAX_LAYERS;
		for (size_t i = 0; stays && i < count; i++)
			stays = ht_audit_may_nest(&dispatcher->audit, heap, event.word, older.info,
						  layers[i].info);
		if (stays) {
			layers[count++] = older;
			continue;
		}
		ht_audit_count_missed(&dispatcher->audit, heap, older.info);
		release(dispatcher, user, older, false);
	}
	while (--count)
		ht_live_blocks_cover(&heap->live, event.word, layers[count]);
}

static void allocate(struct ht_dispatcher *dispatcher, struct ht_ring_user *user,
		     struct ht_ordered_event event, bool is_matched)
{
	struct ht_heap *heap = dispatcher->heap;
	struct ht_output *output = dispatcher->output;
	/* A refused info never gets a number, so it always comes this way. */
	if (ht_unlikely(heap->infos.entries[event.index].number >= HT_UNNUMBERED) &&
	    ht_audit_refuses(&dispatcher->audit, heap, output, event.index))
		return;
	if (!is_matched && ht_unlikely(!ht_live_blocks_has_room(&heap->live, event.word))) {
		struct ht_live_block older = ht_live_blocks_make_room(&heap->live, event.word);
		if (ht_unlikely(older.info))
			resolve_duplicate(dispatcher, user, event, older);
	}
	uint32_t info = ht_heap_number_info(heap, event.index);
	if (!is_matched)
		ht_live_blocks_add(&heap->live,
				   (struct ht_recent_block){ event.word, info,
							     ht_heap_birth(heap, &user->caller) });
	ht_print_allocation(output, &user->label, ht_heap_allocate(heap, info));
}

/* Whether a call is a realloc follows from its stack, so only a new `a` record is marked. */
static void resize(struct ht_dispatcher *dispatcher, struct ht_ring_user *user,
		   struct ht_ordered_event event, bool is_matched)
{
	struct ht_heap *heap = dispatcher->heap;
	uint32_t numbered = heap->infos.numbered;
	release(dispatcher, user, ht_heap_finish_resize(heap, &user->caller), false);
	allocate(dispatcher, user, event, is_matched);
	if (heap->infos.numbered != numbered)
		ht_infos_mark_resizing(&heap->infos);
}

static void release_stale_sample(struct ht_dispatcher *dispatcher, struct ht_ring_user *user)
{
	struct ht_heap *heap = dispatcher->heap;
	struct ht_live_block block = ht_heap_finish_resize(heap, &user->caller);
	if (block.info)
		ht_audit_count_missed(&dispatcher->audit, heap, block.info);
	release(dispatcher, user, block, false);
}

static void dispatch_note(struct ht_dispatcher *dispatcher, struct ht_ring_user *user,
			  struct ht_ordered_event event)
{
	const struct ht_note_header *note = ht_event_note(event);
	if (note->kind == HT_NOTE_THREAD_START || note->kind == HT_NOTE_THREAD_NESTED) {
		uint32_t thread = ((const struct ht_thread_note *)(note + 1))->thread;
		ht_heap_caller_bind(&user->caller, thread);
		user->label = ht_thread_label_of(thread);
	}
	dispatcher->audit.allocators += note->kind == HT_NOTE_ALLOCATOR;
	ht_unseen_watch_note(&dispatcher->unseen, note);
	ht_handle_note(dispatcher->memory, dispatcher->output, note,
		       (struct ht_call_origin){ event.index, user->label.thread });
	ht_zoom_note(dispatcher->zoom, event.ring, user->label.thread, note);
	/* A mark writes a tick. */
	ht_heap_set_tick(dispatcher->heap, dispatcher->output->ticks);
}

static void finish_resize(struct ht_dispatcher *dispatcher, struct ht_ring_user *user,
			  uint64_t outcome)
{
	struct ht_heap *heap = dispatcher->heap;
	if (outcome == HT_BLOCK_STAYS)
		ht_heap_cancel_resize(heap, &user->caller);
	else if (outcome == HT_BLOCK_WAS_MISSED)
		release_stale_sample(dispatcher, user);
	else if (outcome == HT_BLOCK_IS_RUNTIMES)
		release(dispatcher, user, ht_heap_finish_runtime_block(heap, &user->caller), false);
	else
		release(dispatcher, user, ht_heap_finish_resize(heap, &user->caller),
			outcome == HT_BLOCK_WAS_TEMPORARY);
}

static void dispatch_event(struct ht_dispatcher *dispatcher, struct ht_ordered_event event,
			   const struct ht_live_block **matched)
{
	struct ht_heap *heap = dispatcher->heap;
	struct ht_ring_user *user = &dispatcher->users.items[event.ring];
	struct ht_live_block block;
	switch (event.kind) {
	case HT_EVENT_ALLOC:
		allocate(dispatcher, user, event, matched != NULL);
		break;
	case HT_EVENT_RELEASE:
		block = take(heap, matched, event.word);
		dispatcher->audit.has_unknown_release |= !block.info;
		release(dispatcher, user, block, false);
		break;
	case HT_EVENT_RELEASE_TEMPORARY:
		release(dispatcher, user, take(heap, matched, event.word), true);
		break;
	case HT_EVENT_RESIZE_INTENT:
		ht_heap_begin_resize(heap, &user->caller, event.word,
				     take(heap, matched, event.word));
		break;
	case HT_EVENT_RESIZED:
		resize(dispatcher, user, event, matched != NULL);
		break;
	case HT_EVENT_RESIZE_OUTCOME:
		finish_resize(dispatcher, user, event.word);
		break;
	case HT_EVENT_NOTE:
	case HT_EVENT_STACK_NOTE:
		dispatch_note(dispatcher, user, event);
		break;
	default: /* A gap. */
		break;
	}
}

static void dispatch_unmatched(struct ht_dispatcher *dispatcher, const struct ht_event_batch *batch)
{
	struct ht_batch_cursor cursor = { .event = batch->events,
					  .end = batch->events + batch->count };
	while (cursor.event != cursor.end) {
		if (!dispatcher->heap->infos.sample_bytes)
			ht_tally_unmatched(dispatcher, &cursor);
		if (cursor.event != cursor.end)
			dispatch_event(dispatcher, *cursor.event++, NULL);
	}
}

static void dispatch_matched(struct ht_dispatcher *dispatcher, const struct ht_event_batch *batch)
{
	const struct ht_matches *matches = batch->matches;
	struct ht_batch_cursor cursor = {
		batch->events, batch->events + batch->count, matches->matcher_count - 1, { 0 }
	};
	for (size_t i = 0; i < matches->matcher_count; i++)
		cursor.blocks[i] = matches->lists[i].blocks;
	bool can_tally = !dispatcher->heap->infos.sample_bytes &&
			 ht_matches_are_complete(matches, batch->count);
	while (cursor.event != cursor.end) {
		if (can_tally)
			ht_tally_matched(dispatcher, &cursor);
		if (cursor.event == cursor.end)
			break;
		const struct ht_ordered_event *event = cursor.event++;
		bool is_matched =
			event <
			batch->events + matches->lists[event->shard_key & cursor.matcher_mask].end;
		dispatch_event(dispatcher, *event,
			       is_matched ? ht_matched_block(&cursor, event) : NULL);
	}
}

static void catch_up(struct ht_dispatcher *dispatcher, uint32_t ring_count)
{
	while (dispatcher->users.count < ring_count)
		ht_check_memory(ht_array_push(&dispatcher->users, (struct ht_ring_user){ 0 }));
	ht_heap_set_tick(dispatcher->heap, dispatcher->output->ticks);
}

static void dispatch_batch(void *context, const struct ht_event_batch *batch)
{
	struct ht_dispatcher *dispatcher = context;
	catch_up(dispatcher, batch->ring_count);
	dispatcher->output->is_pressed = batch->is_pressed;
	if (batch->matches)
		dispatch_matched(dispatcher, batch);
	else
		dispatch_unmatched(dispatcher, batch);
}

uint32_t ht_dispatcher_birth(struct ht_dispatcher *dispatcher, uint32_t ring)
{
	catch_up(dispatcher, ring + 1);
	return ht_heap_birth(dispatcher->heap, &dispatcher->users.items[ring].caller);
}

struct ht_event_sink ht_dispatcher_sink(struct ht_dispatcher *dispatcher)
{
	return (struct ht_event_sink){ dispatch_batch, dispatcher };
}
