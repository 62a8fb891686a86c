#include "preload/writer/dispatch.h"

#include "preload/writer/base/failure.h"
#include "preload/writer/notes.h"

enum {
	MAX_LAYERS = 8 /* Of blocks at one address. */
};

HT_HOT_PATH void release(struct ht_heap *heap, struct ht_output *output,
			 const struct ht_ring_user *user, struct ht_live_block block,
			 bool is_sampled_temporary)
{
	if (ht_likely(block.info))
		ht_print_release(output, &user->label,
				 ht_heap_release(heap, block, is_sampled_temporary));
}

HT_HOT_PATH void release_address(struct ht_dispatcher *dispatcher, struct ht_heap *heap,
				 struct ht_output *output, const struct ht_ring_user *user,
				 uint64_t address)
{
	struct ht_live_block block = ht_heap_take(heap, address);
	if (ht_unlikely(!block.info))
		dispatcher->audit.has_unknown_release = true;
	release(heap, output, user, block, false);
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
		release(heap, dispatcher->output, user, older, false);
	}
	while (--count)
		ht_live_blocks_cover(&heap->live, event.word, layers[count]);
}

HT_HOT_PATH void allocate(struct ht_dispatcher *dispatcher, struct ht_heap *heap,
			  struct ht_output *output, struct ht_ring_user *user,
			  struct ht_ordered_event event)
{
	/* A refused info never gets a number, so it always comes this way. */
	if (ht_unlikely(heap->infos.all.items[event.index].number >= HT_UNNUMBERED) &&
	    ht_audit_refuses(&dispatcher->audit, heap, output, event.index))
		return;
	if (ht_unlikely(!ht_live_blocks_has_room(&heap->live, event.word))) {
		struct ht_live_block older = ht_live_blocks_make_room(&heap->live, event.word);
		if (ht_unlikely(older.info))
			resolve_duplicate(dispatcher, user, event, older);
	}
	ht_print_allocation(output, &user->label,
			    ht_heap_allocate(heap, &user->caller, event.word, event.index));
}

/* Whether a call is a realloc follows from its stack, so only a new `a` record is marked. */
static void resize(struct ht_dispatcher *dispatcher, struct ht_ring_user *user,
		   struct ht_ordered_event event)
{
	struct ht_heap *heap = dispatcher->heap;
	uint32_t numbered = heap->infos.numbered;
	release(heap, dispatcher->output, user, ht_heap_finish_resize(heap, &user->caller), false);
	allocate(dispatcher, heap, dispatcher->output, user, event);
	if (heap->infos.numbered != numbered)
		ht_infos_mark_resizing(&heap->infos);
}

static void release_stale_sample(struct ht_dispatcher *dispatcher, struct ht_ring_user *user)
{
	struct ht_heap *heap = dispatcher->heap;
	struct ht_live_block block = ht_heap_finish_resize(heap, &user->caller);
	if (block.info)
		ht_audit_count_missed(&dispatcher->audit, heap, block.info);
	release(heap, dispatcher->output, user, block, false);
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

static __attribute__((noinline)) void dispatch_other(struct ht_dispatcher *dispatcher,
						     struct ht_ring_user *user,
						     struct ht_ordered_event event)
{
	struct ht_heap *heap = dispatcher->heap;
	struct ht_output *output = dispatcher->output;
	switch (event.kind) {
	case HT_EVENT_RELEASE_TEMPORARY:
		release(heap, output, user, ht_heap_take(heap, event.word), true);
		break;
	case HT_EVENT_RESIZE_INTENT:
		ht_heap_begin_resize(heap, &user->caller, event.word);
		break;
	case HT_EVENT_RESIZED:
		resize(dispatcher, user, event);
		break;
	case HT_EVENT_RESIZE_OUTCOME:
		if (event.word == HT_BLOCK_STAYS)
			ht_heap_cancel_resize(heap, &user->caller);
		else if (event.word == HT_BLOCK_WAS_MISSED)
			release_stale_sample(dispatcher, user);
		else if (event.word == HT_BLOCK_IS_RUNTIMES)
			release(heap, output, user,
				ht_heap_finish_runtime_block(heap, &user->caller), false);
		else
			release(heap, output, user, ht_heap_finish_resize(heap, &user->caller),
				event.word == HT_BLOCK_WAS_TEMPORARY);
		break;
	case HT_EVENT_NOTE:
	case HT_EVENT_STACK_NOTE:
		dispatch_note(dispatcher, user, event);
		break;
	default: /* A gap. */
		break;
	}
}

static void dispatch_events(struct ht_dispatcher *dispatcher, const struct ht_ordered_event *event,
			    size_t count)
{
	struct ht_heap *heap = dispatcher->heap;
	struct ht_output *output = dispatcher->output;
	struct ht_ring_user *users = dispatcher->users.items;
	for (const struct ht_ordered_event *end = event + count; event != end; event++) {
		struct ht_ring_user *user = &users[event->ring];
		if (event->kind == HT_EVENT_ALLOC)
			allocate(dispatcher, heap, output, user, *event);
		else if (ht_likely(event->kind == HT_EVENT_RELEASE))
			release_address(dispatcher, heap, output, user, event->word);
		else
			dispatch_other(dispatcher, user, *event);
	}
}

static void dispatch_batch(void *context, const struct ht_event_batch *batch)
{
	struct ht_dispatcher *dispatcher = context;
	while (dispatcher->users.count < batch->ring_count)
		ht_check_memory(ht_array_push(&dispatcher->users, (struct ht_ring_user){ 0 }));
	ht_heap_set_tick(dispatcher->heap, dispatcher->output->ticks);
	dispatcher->output->is_parallel = batch->is_parallel;
	dispatch_events(dispatcher, batch->events, batch->count);
	ht_heap_review(dispatcher->heap, batch->count);
}

struct ht_event_sink ht_dispatcher_sink(struct ht_dispatcher *dispatcher)
{
	return (struct ht_event_sink){ dispatch_batch, dispatcher };
}
