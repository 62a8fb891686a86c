#include "preload/writer/zoom/zoom.h"

#include <stdio.h>

#include "preload/writer/base/failure.h"
#include "preload/writer/base/requests.h"
#include "preload/writer/base/shared_memory.h"

enum {
	MAX_FINDINGS = 64
};

#define NO_FRAMES ((struct ht_frames){ 0 })

static void send_module(struct ht_zoom *zoom, const struct ht_module_change *change)
{
	struct ht_control *theirs = zoom->relay.control;
	memcpy(theirs->modules, change, ht_module_change_size(change));
	theirs->module_count = 1;
	ht_relay_ask(&zoom->relay, &theirs->change_module);
}

void ht_zoom_change_module(struct ht_zoom *zoom, const struct ht_module_change *change)
{
	if (!zoom->start->sample_bytes)
		return;
	if (zoom->is_on)
		send_module(zoom, change);
	if (change->loaded) {
		ht_check_memory(ht_array_push(&zoom->modules, ht_keep_module_change(change)));
		return;
	}
	for (size_t i = zoom->modules.count; i--;) {
		if (zoom->modules.items[i]->start != change->start)
			continue;
		free(zoom->modules.items[i]);
		zoom->modules.items[i] = zoom->modules.items[--zoom->modules.count];
		return;
	}
}

/* Returns whether that is news to the second writer. */
static bool give_ring(struct ht_zoom *zoom, uint32_t ring, uint32_t thread)
{
	while (zoom->ring_threads.count <= ring)
		ht_check_memory(ht_array_push(&zoom->ring_threads, 0));
	bool is_news = zoom->ring_threads.items[ring] != thread;
	zoom->ring_threads.items[ring] = thread;
	return is_news;
}

static void send_thread(struct ht_zoom *zoom, uint32_t ring, enum ht_note_kind kind,
			struct ht_thread_note note)
{
	ht_relay_note(&zoom->relay, ring, (struct ht_note_header){ kind, sizeof(note) }, &note,
		      NO_FRAMES);
}

static void send_stack(struct ht_zoom *zoom, uint32_t ring, struct ht_stack_note note)
{
	ht_relay_note(&zoom->relay, ring,
		      (struct ht_note_header){ HT_NOTE_THREAD_STACK, sizeof(note) }, &note,
		      NO_FRAMES);
}

/* By the time that the second writer came to measure it, the stack could be another thread's. */
static void send_measured_stack(struct ht_zoom *zoom, uint32_t ring,
				const struct ht_stack_note *note)
{
	const struct ht_running_thread *thread =
		ht_threads_find(&zoom->memory->threads, note->thread);
	if (thread && thread->stack.used)
		send_stack(zoom, ring, thread->stack);
}

void ht_zoom_note(struct ht_zoom *zoom, uint32_t ring, uint32_t thread,
		  const struct ht_note_header *note)
{
	const void *payload = note + 1;
	if ((note->kind == HT_NOTE_ALLOCATOR || note->kind == HT_NOTE_WARNING) &&
	    zoom->findings.count < MAX_FINDINGS)
		ht_check_memory(ht_array_push(
			&zoom->findings,
			ht_note_copies_add(&zoom->finding_copies, *note, payload, NO_FRAMES)));
	if (!zoom->is_on)
		return;
	if (give_ring(zoom, ring, thread) && note->kind != HT_NOTE_THREAD_START)
		send_thread(zoom, ring, HT_NOTE_THREAD_NESTED,
			    (struct ht_thread_note){ .thread = thread });
	if (note->kind == HT_NOTE_ZOOM)
		ht_relay_event(&zoom->relay, ring, payload, ht_note_frames(note));
	else if (note->kind == HT_NOTE_THREAD_STACK &&
		 ((const struct ht_stack_note *)payload)->used == HT_STACK_UNMEASURED)
		send_measured_stack(zoom, ring, payload);
	else
		ht_relay_note(&zoom->relay, ring, *note, payload, ht_note_frames(note));
}

/* What does not fit in the queue is later taken for a mapping of unknown origin. */
static void send_own_mappings(struct ht_zoom *zoom)
{
	const struct ht_mappings *mappings = &zoom->memory->mappings;
	struct ht_pages_control *theirs = &zoom->relay.control->pages;
	const struct ht_range *range;
	zoom->own_taken = zoom->control->pages.own_taken;
	for (uint64_t at = 0; (range = ht_range_map_next(&mappings->ranges, at)) &&
			      theirs->own_claimed - theirs->own_taken < HT_OWN_QUEUE;
	     at = range->end) {
		if (mappings->areas.all.items[range->tag].kind != HT_MAPPING_OWN ||
		    ht_index_map_get(&zoom->own_mappings, range->start))
			continue;
		ht_check_memory(ht_index_map_put(&zoom->own_mappings, range->start, 1));
		struct ht_own_mapping *entry = &theirs->own[theirs->own_claimed++ % HT_OWN_QUEUE];
		entry->size = range->end - range->start;
		entry->time = range->birth;
		entry->start = range->start;
	}
}

static void copy_counters(struct ht_zoom *zoom)
{
	const struct ht_control *ours = zoom->control;
	struct ht_control *theirs = zoom->relay.control;
	theirs->lost_events = ours->lost_events - zoom->lost_events;
	theirs->pages.is_overwritten = ours->pages.is_overwritten;
	theirs->pages.calls_begun = ours->pages.calls_begun;
	/* Only the calls that had ended before our last drain have surely been passed on. */
	theirs->pages.calls_ended = zoom->memory->residency.calls_ended;
	if (zoom->own_taken != ours->pages.own_taken)
		send_own_mappings(zoom);
}

static void introduce_process(struct ht_zoom *zoom)
{
	struct ht_control *theirs = zoom->relay.control;
	for (size_t i = 0; i < zoom->modules.count; i++)
		send_module(zoom, zoom->modules.items[i]);
	zoom->lost_events = zoom->control->lost_events;
	send_own_mappings(zoom);
	copy_counters(zoom);
	theirs->pages.coverage = zoom->control->pages.coverage;
	ht_relay_ask(&zoom->relay, &theirs->pages.reading);

	const struct ht_thread_table *threads = &zoom->memory->threads;
	for (size_t i = 0; i < threads->running.count; i++) {
		struct ht_stack_note stack = threads->running.items[i].stack;
		stack.used = 0;
		send_thread(zoom, 0, HT_NOTE_THREAD_START, threads->running.items[i].identity);
		if (stack.thread)
			send_stack(zoom, 0, stack);
	}
	for (size_t i = 0; i < zoom->findings.count; i++)
		ht_relay_note(&zoom->relay, 0, *zoom->findings.items[i],
			      zoom->findings.items[i] + 1, NO_FRAMES);
}

static struct ht_error *open_relay(struct ht_zoom *zoom)
{
	const struct ht_zoom_control *request = &zoom->control->zoom;
	ht_zoom_stop(zoom, HT_ENDING_DETACH);
	struct ht_error *error =
		ht_relay_open(&zoom->relay, zoom->control, zoom->memory->process->proc_fd,
			      request->shared_fd, request->lifeline_fd);
	if (error)
		return error;
	struct ht_start *start = &zoom->relay.control->start;
	*start = *zoom->start;
	start->role = HT_ROLE_FIRST;
	start->sample_bytes = 0;
	start->is_forked = start->following = start->verifying = false;
	zoom->relay.control->zoom.is_under_way = true;
	zoom->relay.control->heap_is_partial = true;
	start->attached = true;
	return NULL;
}

static struct ht_error *begin(struct ht_zoom *zoom)
{
	const struct ht_control *theirs = zoom->relay.control;
	if (theirs && ht_relay_works(&zoom->relay))
		introduce_process(zoom);
	zoom->is_on = theirs && ht_relay_works(&zoom->relay);
	if (zoom->is_on) {
		zoom->control->zoom.writer_pid = theirs->writer_pid;
		return NULL;
	}
	struct ht_error *error =
		theirs && *theirs->failure
			? ht_error_create("%.*s", (int)sizeof(theirs->failure), theirs->failure)
			: ht_error_create("heaptrace-writer ended at once (run it to see why)");
	ht_zoom_stop(zoom, HT_ENDING_DETACH);
	return error;
}

static void end(struct ht_zoom *zoom)
{
	if (zoom->is_on)
		zoom->relay.control->zoom.is_under_way = false;
	ht_zoom_stop(zoom, HT_ENDING_DETACH);
}

void ht_zoom_serve(struct ht_zoom *zoom, uint32_t asked)
{
	struct ht_zoom_control *request = &zoom->control->zoom;
	if (zoom->is_on && ht_relay_works(&zoom->relay))
		copy_counters(zoom);
	else if (zoom->is_on)
		ht_zoom_stop(zoom, HT_ENDING_DETACH);
	if (asked == request->request.answered)
		return;
	struct ht_error *error = NULL;
	uint32_t action = request->action;
	if (action == HT_ZOOM_OPEN)
		error = open_relay(zoom);
	else if (action == HT_ZOOM_BEGIN)
		error = begin(zoom);
	else
		end(zoom);
	snprintf(request->error, sizeof(request->error), "%s", error ? error->message : "");
	ht_error_destroy(error);
	ht_answer_request(&request->request, asked);
}

void ht_zoom_finish(struct ht_zoom *zoom)
{
	if (zoom->is_on)
		ht_relay_finish(&zoom->relay, zoom->control->ending);
}

void ht_zoom_stop(struct ht_zoom *zoom, enum ht_ending ending)
{
	zoom->is_on = false;
	zoom->control->zoom.writer_pid = 0;
	zoom->ring_threads.count = 0;
	ht_index_map_deinit(&zoom->own_mappings);
	ht_relay_close(&zoom->relay, ending);
}
