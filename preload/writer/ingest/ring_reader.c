#include "preload/writer/ingest/ring_reader.h"

#include <sys/mman.h>

#include "preload/writer/base/failure.h"
#include "preload/writer/base/shared_memory.h"
#include "preload/writer/base/tables.h"

enum {
	LOOKUP_BATCH = 64,
	PREFETCH_WORDS = 64
};

/* The words of an event. A note has its ht_note_header at ADDRESS_WORD, and then its payload. */
enum {
	ADDRESS_WORD = 1,
	SIZE_WORD = 2,
	SHORT_EVENT_WORDS = 2,
	ALLOCATION_WORDS = 3 /* Before its frames. */
};

/* An allocation whose info is looked up later, when its cache entry has been fetched. */
struct info_lookup {
	struct ht_fingerprint key;
	uint64_t header; /* As it was when it was checked. */
	const uint64_t *words;
	struct ht_ordered_event *event;
};

void ht_fail_for_damage(void)
{
	ht_fail(ht_error_create("the program has overwritten heaptrace's buffers "
				"(look for a stray pointer with Valgrind or ASan)"));
}

struct ht_ring_reader *ht_ring_reader_create(int shared_fd, uint32_t index,
					     struct ht_ring_place place)
{
	struct ht_ring *ring = mmap(NULL, place.bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
				    shared_fd, (off_t)place.offset);
	ht_check_memory(ring != MAP_FAILED);
	struct ht_ring_reader *reader = ht_allocate_table(sizeof(*reader));
	reader->index = index;
	reader->capacity = ht_ring_capacity(place);
	reader->ring = reader->turn.ring = ring;
	reader->next = reader->head = ring->words;
	reader->fingerprints[0] = HT_EMPTY_FINGERPRINT;
	return reader;
}

void ht_ring_reader_poll(struct ht_ring_reader *reader)
{
	/* Matched by the shim's release store of the head: every word before it is complete. */
	uint32_t head = atomic_load_explicit(&reader->ring->head, memory_order_acquire);
	if (head >= reader->capacity)
		ht_fail_for_damage();
	reader->head = reader->ring->words + head;
}

static inline size_t kept_frames(uint64_t header)
{
	return header >> HT_KEPT_SHIFT & HT_FRAME_COUNT_MASK;
}

static inline size_t added_frames(uint64_t header)
{
	return header >> HT_ADDED_SHIFT & HT_FRAME_COUNT_MASK;
}

/* Checks the event's frame counts, and returns the fingerprint of its whole stack. */
static inline struct ht_fingerprint fingerprint_stack(struct ht_ring_reader *reader,
						      uint64_t header, const uint64_t *frames,
						      const uint64_t *ring_end)
{
	size_t kept = kept_frames(header), added = added_frames(header);
	if (ht_unlikely(kept > reader->fingerprinted_depth || kept + added > HT_MAX_FRAMES + 1 ||
			frames + added >= ring_end))
		ht_fail_for_damage();
	struct ht_fingerprint *level = reader->fingerprints + kept, fingerprint = *level;
	for (const uint64_t *end = frames + added; frames != end; frames++)
		*++level = fingerprint = ht_fingerprint_extend(fingerprint, *frames);
	reader->fingerprinted_depth = kept + added;
	return fingerprint;
}

/* Afterwards the path has caught up with the fingerprints. */
static void look_up_infos(struct ht_ring_reader *reader, struct ht_info_table *infos,
			  const struct info_lookup *lookup, const struct info_lookup *end)
{
	for (; lookup != end; lookup++) {
		ht_stack_path_update(&reader->path, kept_frames(lookup->header),
				     lookup->words + ALLOCATION_WORDS,
				     added_frames(lookup->header));
		lookup->event->index =
			ht_infos_find(infos, &reader->path, lookup->words[SIZE_WORD], lookup->key);
	}
}

/* Any kind that the caller does not know comes here, and is refused. Returns the event's end. */
static __attribute__((noinline)) const uint64_t *
decode_note(struct ht_ring_reader *reader, struct ht_stack_tree *stacks, const uint64_t *words,
	    const uint64_t *ring_end, struct ht_ordered_event *event, uint64_t header,
	    struct ht_note_copies *copies)
{
	enum ht_event_kind kind = ht_header_kind(header);
	struct ht_note_header note;
	ht_copy_shared(&note, words + ADDRESS_WORD, sizeof(note));
	if ((kind != HT_EVENT_NOTE && kind != HT_EVENT_STACK_NOTE) || note.size > HT_MAX_NOTE)
		ht_fail_for_damage();
	const uint64_t *payload = words + SHORT_EVENT_WORDS;
	const uint64_t *end = payload + (note.size + sizeof(*words) - 1) / sizeof(*words);
	if (end >= ring_end)
		ht_fail_for_damage();
	struct ht_frames frames = { 0 };
	if (kind == HT_EVENT_STACK_NOTE) {
		fingerprint_stack(reader, header, end, ring_end);
		ht_stack_path_update(&reader->path, kept_frames(header), end, added_frames(header));
		frames = (struct ht_frames){ reader->path.ips + 1, reader->path.depth };
		end += added_frames(header);
	}
	const struct ht_note_header *copy = ht_note_copies_add(copies, note, payload, frames);
	*event = (struct ht_ordered_event){ (uintptr_t)copy, 0, event->ring, event->kind };
	if (note.kind == HT_NOTE_THREAD_START || note.kind == HT_NOTE_THREAD_NESTED)
		reader->turn.tid = ((const struct ht_thread_note *)(copy + 1))->tid;
	/* The stacks of a zoom are not for this recording. */
	if (kind == HT_EVENT_STACK_NOTE && note.kind != HT_NOTE_ZOOM)
		event->index = ht_stack_tree_resolve(stacks, &reader->path);
	return end;
}

static __attribute__((noinline)) struct ht_ordered_event *late_slot(struct ht_event_window *window)
{
	if (window->late.count == window->late.capacity)
		ht_fail_for_damage();
	return &window->late.items[window->late.count++];
}

void ht_ring_reader_decode(struct ht_ring_reader *reader, struct ht_event_window *window,
			   struct ht_info_table *infos, const struct ht_live_blocks *live)
{
	const uint64_t *words = reader->next, *const head = reader->head;
	const uint64_t *const ring_end = reader->ring->words + reader->capacity;
	const uint64_t first_stamp = window->first_stamp;
	const int64_t size = (int64_t)window->size;
	struct info_lookup lookups[LOOKUP_BATCH], *lookup = lookups;

	while (words != head) {
		uint64_t header = ht_read_shared(words);
		enum ht_event_kind kind = ht_header_kind(header);
		/* An event always leaves a word free before the ring's end, for HT_EVENT_WRAP. */
		if (ht_unlikely(kind == HT_EVENT_WRAP || words + SHORT_EVENT_WORDS >= ring_end)) {
			/* A wrap is only possible while the head is behind us, and so only once. */
			if (kind != HT_EVENT_WRAP || reader->next <= head)
				ht_fail_for_damage();
			reader->next = words = reader->ring->words;
			continue;
		}
		int64_t position = ht_header_distance(header, first_stamp);
		if (position >= size)
			break;
		struct ht_ordered_event *event =
			ht_likely(position >= 0) ? &window->slots[position] : late_slot(window);
		uint64_t word = words[ADDRESS_WORD];
		*event = (struct ht_ordered_event){ word, 0, (uint16_t)reader->index,
						    (uint16_t)kind };
		window->events_taken++;
		__builtin_prefetch(words + PREFETCH_WORDS);
		__builtin_prefetch(ht_recent_slot(live, word), 1);

		if (kind == HT_EVENT_ALLOC || kind == HT_EVENT_RESIZED) {
			struct ht_fingerprint key = ht_fingerprint_extend(
				fingerprint_stack(reader, header, words + ALLOCATION_WORDS,
						  ring_end),
				words[SIZE_WORD]);
			__builtin_prefetch(ht_info_cache_slot(infos, key), 1);
			*lookup++ = (struct info_lookup){ key, header, words, event };
			words += ALLOCATION_WORDS + added_frames(header);
			if (ht_unlikely(lookup == lookups + LOOKUP_BATCH)) {
				look_up_infos(reader, infos, lookups, lookup);
				lookup = lookups;
			}
		} else if (ht_likely(kind >= HT_EVENT_RELEASE && kind <= HT_EVENT_RESIZE_OUTCOME)) {
			words += SHORT_EVENT_WORDS;
		} else {
			look_up_infos(reader, infos, lookups, lookup);
			lookup = lookups;
			words = decode_note(reader, &infos->stacks, words, ring_end, event, header,
					    &window->notes);
		}
	}
	look_up_infos(reader, infos, lookups, lookup);
	reader->next = words;
}

bool ht_ring_reader_release(struct ht_ring_reader *reader)
{
	struct ht_ring *ring = reader->ring;
	uint32_t size = reader->capacity, tail = (uint32_t)(reader->next - ring->words);
	uint32_t old_tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
	if (tail == old_tail)
		return false;
	reader->turn.words += (tail + size - old_tail) % size;
	/*
	 * The thread stores `waiting` and then loads the tail; we do the reverse, and all four are
	 * sequentially consistent. So either it sees the room and does not sleep, or we see it
	 * wait.
	 */
	atomic_store(&ring->tail, tail);
	return atomic_load(&ring->waiting) && (ring->head + size - tail) % size <= size / 2;
}
