#include "preload/writer/ingest/drain.h"

#include <sys/param.h>

#include "preload/writer/base/failure.h"
#include "preload/writer/base/limits.h"

_Static_assert(HT_MAX_RINGS <= UINT16_MAX + 1, "an event has 16 bits for its ring");

void ht_ingest_init(struct ht_ingest *ingest, const struct ht_control *control, int shared_fd,
		    struct ht_info_table *infos, const struct ht_live_blocks *live,
		    struct ht_event_sink sink)
{
	*ingest = (struct ht_ingest){ .control = control,
				      .shared_fd = shared_fd,
				      .infos = infos,
				      .live = live,
				      .sink = sink,
				      .turns = ht_turns_start(ht_usable_cores()) };
}

static void map_new_rings(struct ht_ingest *ingest)
{
	/* The shim counts a ring before it takes a stamp for it. */
	uint32_t count = atomic_load(&ingest->control->ring_count);
	if (count > HT_MAX_RINGS)
		ht_fail_for_damage();
	while (ingest->readers.count < count) {
		uint32_t index = (uint32_t)ingest->readers.count;
		struct ht_ring_reader *reader = ht_ring_reader_create(
			ingest->shared_fd, index, ht_ring_place_of(ingest->control, index));
		ht_check_memory(ht_array_push(&ingest->readers, reader));
	}
}

static void find_active_readers(struct ht_ingest *ingest)
{
	ingest->active.count = 0;
	for (size_t i = 0; i < ingest->readers.count; i++) {
		struct ht_ring_reader *reader = ingest->readers.items[i];
		ht_ring_reader_poll(reader);
		if (!ht_ring_reader_has_events(reader))
			continue;
		/* So a single busy ring is not always the first decoder's. */
		reader->rank = ingest->active.count
				       ? ingest->active.items[0]->rank + ingest->active.count
				       : i;
		ht_check_memory(ht_array_push(&ingest->active, reader));
	}
}

bool ht_ingest_begin(struct ht_ingest *ingest)
{
	/* Matched by the shim's increment when it takes a stamp. This must precede the polls. */
	uint64_t end = atomic_load(&ingest->control->next_stamp);
	if (end == ingest->events_taken) /* No stamp is new, and no gap is open. */
		return false;
	if (end < ingest->next_stamp)
		ht_fail_for_damage();
	map_new_rings(ingest);
	find_active_readers(ingest);
	ingest->unfinished = ingest->active.count;
	ingest->end_stamp = end;
	ingest->is_pressed =
		ingest->unfinished > 1 || ht_ingest_unread_bytes(ingest) > HT_LARGE_RING_BYTES / 2;
	if (!ingest->unfinished)
		ingest->next_stamp = end;
	return ingest->unfinished != 0;
}

uint64_t ht_ingest_unread_bytes(const struct ht_ingest *ingest)
{
	uint64_t words = 0;
	for (size_t i = 0; i < ingest->unfinished; i++) {
		const struct ht_ring_reader *reader = ingest->active.items[i];
		ptrdiff_t distance = reader->head - reader->next;
		words += (uint64_t)distance + (distance < 0 ? reader->capacity : 0);
	}
	return words * sizeof(uint64_t);
}

void ht_ingest_open(struct ht_ingest *ingest, struct ht_event_window *window, uint64_t end_stamp)
{
	ht_check_memory(ht_array_reserve(&window->late, ingest->readers.count));
	window->first_stamp = ingest->next_stamp;
	window->size = (size_t)MIN(end_stamp - ingest->next_stamp, window->capacity);
	ingest->next_stamp += window->size;
}

void ht_ingest_decode(const struct ht_ingest *ingest, struct ht_event_window *window,
		      size_t decoder, size_t count)
{
	for (size_t i = 0; i < ingest->unfinished; i++)
		if (count == 1 || ingest->active.items[i]->rank % count == decoder)
			ht_ring_reader_decode(ingest->active.items[i], window,
					      &window->shares[decoder], ingest->infos,
					      ingest->live);
}

void ht_ingest_close(struct ht_ingest *ingest, const struct ht_event_window *window)
{
	for (size_t i = 0; i < window->share_count; i++)
		ingest->events_taken += window->shares[i].events_taken;
	struct ht_ring_reader **active = ingest->active.items;
	size_t unfinished = 0;
	for (size_t i = 0; i < ingest->unfinished; i++) {
		struct ht_ring_reader *reader = active[i];
		if (ht_ring_reader_release(reader))
			ht_turns_offer(&ingest->turns, &reader->turn);
		if (ht_ring_reader_has_events(reader)) {
			active[i] = active[unfinished];
			active[unfinished++] = reader;
		}
	}
	ingest->unfinished = unfinished;
	if (!unfinished) /* Only gaps are left. */
		ingest->next_stamp = ingest->end_stamp;
}

static void deliver(const struct ht_ingest *ingest, const struct ht_ordered_event *events,
		    size_t count, const struct ht_matches *matches)
{
	struct ht_event_batch batch = { events, count, (uint32_t)ingest->readers.count,
					ingest->is_pressed, matches };
	if (count)
		ingest->sink.consume(ingest->sink.context, &batch);
}

void ht_ingest_deliver(const struct ht_ingest *ingest, struct ht_event_window *window,
		       const struct ht_matches *matches)
{
	ht_stack_definitions_print(&window->definitions, ingest->infos->output);
	deliver(ingest, window->late.items, window->late.count, NULL);
	deliver(ingest, window->slots, window->size, matches);
	for (size_t i = 0; i < window->share_count; i++)
		ht_note_copies_clear(&window->shares[i].notes);
}

void ht_ingest_forget_nodes(struct ht_ingest *ingest)
{
	for (size_t i = 0; i < ingest->readers.count; i++)
		ingest->readers.items[i]->requested_path.resolved = 0;
}

void ht_ingest_forget_code(struct ht_ingest *ingest, uint64_t start, uint64_t end)
{
	if (ht_infos_forget_range(ingest->infos, start, end))
		ht_ingest_forget_nodes(ingest);
}
