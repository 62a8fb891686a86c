#include "preload/writer/dispatch.h"

#include "preload/writer/base/failure.h"
#include "preload/writer/notes.h"

HT_HOT_PATH void allocate(struct ht_heap *heap, struct ht_output *output, struct ht_ring_user *user,
			  struct ht_ordered_event event)
{
	ht_print_allocation(output, &user->label,
			    ht_heap_allocate(heap, &user->caller, event.word, event.index));
}

HT_HOT_PATH void release(struct ht_heap *heap, struct ht_output *output,
			 const struct ht_ring_user *user, struct ht_live_block block,
			 bool is_sampled_temporary)
{
	if (ht_likely(block.info))
		ht_print_release(output, &user->label,
				 ht_heap_release(heap, block, is_sampled_temporary));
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
	ht_handle_note(dispatcher->memory, dispatcher->output, note,
		       (struct ht_call_origin){ event.index, user->label.thread });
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
		release(heap, output, user, ht_heap_finish_resize(&user->caller), false);
		allocate(heap, output, user, event);
		break;
	case HT_EVENT_RESIZE_OUTCOME:
		if (event.word == HT_BLOCK_STAYS)
			ht_heap_cancel_resize(heap, &user->caller);
		else
			release(heap, output, user, ht_heap_finish_resize(&user->caller),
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
			allocate(heap, output, user, *event);
		else if (ht_likely(event->kind == HT_EVENT_RELEASE))
			release(heap, output, user, ht_heap_take(heap, event->word), false);
		else
			dispatch_other(dispatcher, user, *event);
	}
}

/*
 * A program that we attached to may have saved a pointer to free() before its calls were
 * redirected. We see no release through that pointer, but a duplicate address shows that there was
 * one.
 */
static void release_duplicate(struct ht_dispatcher *dispatcher, struct ht_ordered_event event)
{
	struct ht_live_block block = ht_heap_take(dispatcher->heap, event.word);
	if (!block.info)
		return;
	if (!dispatcher->has_missed_releases)
		ht_print_warning(
			dispatcher->output,
			"the program releases blocks through a pointer that it took "
			"before heaptrace attached, so leaks and peaks are too high and temporary "
			"allocations are off; trace it from its start for exact figures");
	dispatcher->has_missed_releases = true;
	release(dispatcher->heap, dispatcher->output, &dispatcher->users.items[event.ring], block,
		false);
}

static void dispatch_attached_events(struct ht_dispatcher *dispatcher,
				     const struct ht_ordered_event *event, size_t count)
{
	for (const struct ht_ordered_event *end = event + count; event != end; event++) {
		if (event->kind == HT_EVENT_ALLOC || event->kind == HT_EVENT_RESIZED)
			release_duplicate(dispatcher, *event);
		dispatch_events(dispatcher, event, 1);
	}
}

static void dispatch_batch(void *context, const struct ht_event_batch *batch)
{
	struct ht_dispatcher *dispatcher = context;
	while (dispatcher->users.count < batch->ring_count)
		ht_check_memory(ht_array_push(&dispatcher->users, (struct ht_ring_user){ 0 }));
	ht_heap_set_tick(dispatcher->heap, dispatcher->output->ticks);
	dispatcher->output->is_parallel = batch->is_parallel;
	if (dispatcher->is_attached)
		dispatch_attached_events(dispatcher, batch->events, batch->count);
	else
		dispatch_events(dispatcher, batch->events, batch->count);
	ht_live_blocks_review(&dispatcher->heap->live, batch->count);
}

struct ht_event_sink ht_dispatcher_sink(struct ht_dispatcher *dispatcher)
{
	return (struct ht_event_sink){ dispatch_batch, dispatcher };
}
