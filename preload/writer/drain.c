/*
 * Stamps are dense, so no merge is needed: each ring's records drop into a window at their stamps.
 * That pass resolves stacks and prefetches what the second, ordered pass will touch.
 */
#include "preload/writer/drain.h"

#include <sys/mman.h>

#include "preload/writer/cores.h"
#include "preload/writer/events.h"
#include "preload/writer/failure.h"
#include "preload/writer/tables.h"

enum {
	WINDOW = 1024,
	LOOKUP_BATCH = 64,
	PREFETCH_WORDS = 64
};

void ht_drain_init(struct ht_writer *writer)
{
	writer->window = ht_allocate_table(WINDOW * sizeof(*writer->window));
	writer->turns = ht_turns_start(ht_usable_cores());
}

static _Noreturn void fail_for_damage(void)
{
	ht_fail(ht_error_create("the program has overwritten heaptrace's buffers "
				"(look for a stray pointer with Valgrind or ASan)"));
}

static void map_new_rings(struct ht_writer *writer)
{
	uint32_t count = atomic_load(&writer->control->ring_count);
	if (count > UINT16_MAX + 1)
		fail_for_damage();
	while (writer->sources.count < count) {
		uint32_t index = (uint32_t)writer->sources.count;
		struct ht_source *source = ht_allocate_table(sizeof(*source));
		source->ring = mmap(NULL, ht_ring_bytes(index), PROT_READ | PROT_WRITE, MAP_SHARED,
				    writer->shared_fd, (off_t)ht_ring_offset(index));
		ht_check_memory(source->ring != MAP_FAILED &&
				ht_array_push(&writer->sources, source) &&
				ht_array_reserve(&writer->late_events, writer->sources.count));
		source->index = index;
		source->turn.ring = source->ring;
		source->next = source->ring->words;
		/* Any start will do but zero, which a free cache entry would match. */
		source->path.fingerprints[0] =
			(struct ht_fingerprint){ 0x243f6a8885a308d3u, 0x13198a2e03707344u };
	}
}

static void find_active_sources(struct ht_writer *writer)
{
	writer->active_sources.count = 0;
	for (size_t i = 0; i < writer->sources.count; i++) {
		struct ht_source *source = writer->sources.items[i];
		uint32_t head = atomic_load_explicit(&source->ring->head, memory_order_acquire);
		if (head >= ht_ring_words(source->index))
			fail_for_damage();
		source->head = source->ring->words + head;
		if (source->head != source->next)
			ht_check_memory(ht_array_push(&writer->active_sources, source));
	}
}

/* An allocation whose site is still to be looked up. */
struct lookup {
	struct ht_fingerprint key;
	uint64_t header;
	const uint64_t *record;
	struct ht_decoded_event *event;
};

static inline uint32_t kept_frames(uint64_t header)
{
	return header >> HT_KEPT_SHIFT & HT_FRAME_COUNT_MASK;
}

static inline uint32_t added_frames(uint64_t header)
{
	return header >> HT_ADDED_SHIFT & HT_FRAME_COUNT_MASK;
}

static inline struct ht_fingerprint fingerprint(struct ht_source *source, uint64_t header,
						const uint64_t *frames, const uint64_t *ring_end)
{
	uint32_t kept = kept_frames(header), added = added_frames(header);
	if (ht_unlikely(kept > source->path.fingerprinted_depth ||
			kept + added > HT_MAX_FRAMES + 1 || frames + added >= ring_end))
		fail_for_damage();
	return ht_path_fingerprint(&source->path, kept, frames, added);
}

static void look_up_sites(struct ht_writer *writer, struct ht_source *source,
			  const struct lookup *lookup, const struct lookup *end)
{
	for (; lookup != end; lookup++) {
		ht_path_update(&source->path, kept_frames(lookup->header), lookup->record + 3,
			       added_frames(lookup->header));
		lookup->event->site = ht_sites_find(&writer->sites, &source->path,
						    lookup->record[2], lookup->key);
	}
}

/* Returns the record's end. */
static __attribute__((noinline)) const uint64_t *
read_note(struct ht_writer *writer, struct ht_source *source, const uint64_t *record,
	  const uint64_t *ring_end, struct ht_decoded_event *event)
{
	uint64_t header = *record;
	enum ht_event_kind kind = ht_header_kind(header);
	struct ht_note_header note;
	memcpy(&note, record + 1, sizeof(note));
	const uint64_t *end = record + 2 + (note.size + sizeof(*record) - 1) / sizeof(*record);
	if ((kind != HT_EVENT_NOTE && kind != HT_EVENT_STACK_NOTE) || note.size > HT_MAX_NOTE ||
	    end >= ring_end)
		fail_for_damage();
	event->word = (uintptr_t)(record + 1);
	if (kind == HT_EVENT_NOTE)
		return end;
	fingerprint(source, header, end, ring_end);
	ht_path_update(&source->path, kept_frames(header), end, added_frames(header));
	event->site = ht_sites_trace(&writer->sites, &source->path);
	return end + added_frames(header);
}

/* A thread has one stamp in hand at most, so there is room for one late event from each. */
static __attribute__((noinline)) struct ht_decoded_event *late_event(struct ht_writer *writer)
{
	if (writer->late_events.count == writer->late_events.capacity)
		fail_for_damage();
	return &writer->late_events.items[writer->late_events.count++];
}

/* Moves the source's records with the next `count` stamps, or earlier ones, into the window. */
static void scatter(struct ht_writer *writer, struct ht_source *source, int64_t count)
{
	const uint64_t *record = source->next, *const head = source->head;
	const uint64_t *const ring_end = source->ring->words + ht_ring_words(source->index);
	const uint64_t first_stamp = writer->next_stamp;
	struct lookup lookups[LOOKUP_BATCH], *lookup = lookups;

	while (record != head) {
		uint64_t header = *record;
		enum ht_event_kind kind = ht_header_kind(header);
		if (ht_unlikely(kind == HT_EVENT_WRAP || record + 2 >= ring_end)) {
			if (kind != HT_EVENT_WRAP || record == source->ring->words)
				fail_for_damage();
			record = source->ring->words;
			continue;
		}
		int64_t position = ht_header_distance(header, first_stamp);
		if (position >= count)
			break;
		struct ht_decoded_event *event =
			ht_likely(position >= 0) ? &writer->window[position] : late_event(writer);
		*event = (struct ht_decoded_event){ record[1], 0, (uint16_t)source->index,
						    (uint16_t)kind };
		__builtin_prefetch(record + PREFETCH_WORDS);
		__builtin_prefetch(ht_young_slot(&writer->live, record[1]), 1);

		if (kind == HT_EVENT_ALLOC || kind == HT_EVENT_RESIZED) {
			struct ht_fingerprint key = ht_fingerprint_extend(
				fingerprint(source, header, record + 3, ring_end), record[2]);
			__builtin_prefetch(ht_site_cache_entry(&writer->sites, key), 1);
			*lookup++ = (struct lookup){ key, header, record, event };
			record += 3 + added_frames(header);
			if (ht_unlikely(lookup == lookups + LOOKUP_BATCH)) {
				look_up_sites(writer, source, lookups, lookup);
				lookup = lookups;
			}
		} else if (ht_likely(kind >= HT_EVENT_RELEASE && kind <= HT_EVENT_RESIZE_OUTCOME)) {
			record += 2;
		} else {
			look_up_sites(writer, source, lookups, lookup);
			lookup = lookups;
			record = read_note(writer, source, record, ring_end, event);
		}
	}
	look_up_sites(writer, source, lookups, lookup);
	source->next = record;
}

static void give_back_room(struct ht_turns *turns, struct ht_source *source)
{
	struct ht_ring *ring = source->ring;
	uint32_t size = ht_ring_words(source->index), tail = (uint32_t)(source->next - ring->words);
	uint32_t old_tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
	if (tail == old_tail)
		return;
	source->turn.words += (tail + size - old_tail) % size;
	/* The thread sets `waiting` and then reads the tail; one of us sees the other's store. */
	atomic_store(&ring->tail, tail);
	if (atomic_load(&ring->waiting) && (ring->head + size - tail) % size <= size / 2)
		ht_turns_offer(turns, &source->turn);
}

static void drain_window(struct ht_writer *writer, size_t count)
{
	for (size_t i = 0; i < writer->active_sources.count; i++)
		scatter(writer, writer->active_sources.items[i], (int64_t)count);
	writer->records_seen +=
		ht_write_events(writer, writer->late_events.items, writer->late_events.count);
	writer->late_events.count = 0;
	writer->records_seen += ht_write_events(writer, writer->window, count);
	writer->next_stamp += count;
	ht_live_blocks_review(&writer->live, count);

	size_t still_active = 0;
	for (size_t i = 0; i < writer->active_sources.count; i++) {
		struct ht_source *source = writer->active_sources.items[i];
		give_back_room(&writer->turns, source);
		if (source->next != source->head)
			writer->active_sources.items[still_active++] = source;
	}
	writer->active_sources.count = still_active;
}

bool ht_drain(struct ht_writer *writer)
{
	uint64_t seen_before = writer->records_seen;
	uint64_t end = atomic_load(&writer->control->next_stamp);
	if (end == seen_before)
		return false;
	if (end < writer->next_stamp)
		fail_for_damage();
	map_new_rings(writer);
	find_active_sources(writer);
	writer->output.is_parallel = writer->active_sources.count > 1;
	while (writer->active_sources.count) {
		uint64_t left = end - writer->next_stamp;
		drain_window(writer, left < WINDOW ? left : WINDOW);
		if (left <= WINDOW)
			break;
	}
	writer->next_stamp = end;
	return writer->records_seen != seen_before;
}
