#include "preload/writer/ingest/drain.h"

#include <sys/param.h>

#include "preload/writer/base/cores.h"
#include "preload/writer/base/failure.h"

enum {
	MAX_RINGS = UINT16_MAX + 1, /* An event has 16 bits for its ring. */
	CLEARED_AT_ONCE = 16
};

_Static_assert(HT_WINDOW_SLOTS % CLEARED_AT_ONCE == 0, "the window is cleared in whole groups");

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
	if (count > MAX_RINGS)
		ht_fail_for_damage();
	while (ingest->readers.count < count) {
		uint32_t index = (uint32_t)ingest->readers.count;
		struct ht_ring_reader *reader = ht_ring_reader_create(
			ingest->shared_fd, index, ht_ring_place_of(ingest->control, index));
		ht_check_memory(ht_array_push(&ingest->readers, reader) &&
				ht_array_reserve(&ingest->window.late, ingest->readers.count));
	}
}

static void find_active_readers(struct ht_ingest *ingest)
{
	ingest->active.count = 0;
	for (size_t i = 0; i < ingest->readers.count; i++) {
		struct ht_ring_reader *reader = ingest->readers.items[i];
		ht_ring_reader_poll(reader);
		if (ht_ring_reader_has_events(reader))
			ht_check_memory(ht_array_push(&ingest->active, reader));
	}
}

static void deliver(struct ht_ingest *ingest, const struct ht_ordered_event *events, size_t count,
		    bool is_parallel)
{
	struct ht_event_batch batch = { events, count, (uint32_t)ingest->readers.count,
					is_parallel };
	if (count)
		ingest->sink.consume(ingest->sink.context, &batch);
}

/* Empties the window, and moves it on to the stamps that follow. */
static void advance(struct ht_event_window *window)
{
	for (size_t group = 0; group < window->size; group += CLEARED_AT_ONCE) {
#pragma GCC unroll 16
		for (size_t i = 0; i < CLEARED_AT_ONCE; i++)
			window->slots[group + i].kind = HT_EVENT_NONE;
	}
	window->late.count = 0;
	ht_note_copies_clear(&window->notes);
	window->first_stamp += window->size;
}

static void drain_window(struct ht_ingest *ingest, bool is_parallel)
{
	struct ht_event_window *window = &ingest->window;
	for (size_t i = 0; i < ingest->active.count; i++)
		ht_ring_reader_decode(ingest->active.items[i], window, ingest->infos, ingest->live);
	deliver(ingest, window->late.items, window->late.count, is_parallel);
	deliver(ingest, window->slots, window->size, is_parallel);
	advance(window);

	size_t still_active = 0;
	for (size_t i = 0; i < ingest->active.count; i++) {
		struct ht_ring_reader *reader = ingest->active.items[i];
		if (ht_ring_reader_release(reader))
			ht_turns_offer(&ingest->turns, &reader->turn);
		if (ht_ring_reader_has_events(reader))
			ingest->active.items[still_active++] = reader;
	}
	ingest->active.count = still_active;
}

bool ht_ingest_drain(struct ht_ingest *ingest)
{
	struct ht_event_window *window = &ingest->window;
	uint64_t taken_before = window->events_taken;
	/* Matched by the shim's increment when it takes a stamp. This must precede the polls. */
	uint64_t end = atomic_load(&ingest->control->next_stamp);
	if (end == taken_before) /* No stamp is new, and no gap is open. */
		return false;
	if (end < window->first_stamp)
		ht_fail_for_damage();
	map_new_rings(ingest);
	find_active_readers(ingest);
	bool is_parallel = ingest->active.count > 1;
	/* Even with no new stamp there is one window, of no slots, for the late events. */
	while (ingest->active.count) {
		window->size = (size_t)MIN(end - window->first_stamp, HT_WINDOW_SLOTS);
		drain_window(ingest, is_parallel);
		if (window->first_stamp == end)
			break;
		if (ingest->pause)
			ingest->pause(ingest->pause_context);
	}
	window->first_stamp = end;
	return window->events_taken != taken_before;
}

void ht_ingest_forget_nodes(struct ht_ingest *ingest)
{
	for (size_t i = 0; i < ingest->readers.count; i++)
		ingest->readers.items[i]->path.resolved = 0;
}

void ht_ingest_forget_code(struct ht_ingest *ingest, uint64_t start, uint64_t end)
{
	if (ht_infos_forget_range(ingest->infos, start, end))
		ht_ingest_forget_nodes(ingest);
}
