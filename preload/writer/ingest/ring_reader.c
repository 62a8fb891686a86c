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
	uint64_t size;
	const uint64_t *frames;
	struct ht_ordered_event *event;
};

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

/* Asks for the path's stack, by sending the frames that have changed since the last request. */
static struct ht_stack_request *request_stack(struct ht_ring_reader *reader,
					      struct ht_window_share *share,
					      struct ht_ordered_event *event)
{
	struct ht_stack_path *path = &reader->path;
	size_t kept = path->resolved, added = path->depth - kept;
	ht_check_memory(ht_array_reserve(&share->frames,
					 share->frames.count + added + HT_FRAMES_COPIED_AT_ONCE) &&
			ht_array_push(&share->requests,
				      (struct ht_stack_request){ .event = event,
								 .path = &reader->requested_path,
								 .kept = (uint16_t)kept,
								 .added = (uint16_t)added }));
	ht_copy_frames(share->frames.items + share->frames.count, path->ips + kept + 1, added);
	share->frames.count += added;
	path->resolved = path->depth;
	return &share->requests.items[share->requests.count - 1];
}

static __attribute__((noinline)) void request_info(struct ht_ring_reader *reader,
						   struct ht_window_share *share,
						   const struct info_lookup *lookup)
{
	struct ht_stack_request *request = request_stack(reader, share, lookup->event);
	request->size = lookup->size;
	request->key = lookup->key;
}

/* Afterwards the path has caught up with the fingerprints. */
static void look_up_infos(struct ht_ring_reader *reader, struct ht_window_share *share,
			  const struct ht_info_table *infos, bool is_local,
			  const struct info_lookup *lookup, const struct info_lookup *end)
{
	uint64_t sizes = 0;
	for (; lookup != end; lookup++) {
		ht_stack_path_update(&reader->path, kept_frames(lookup->header), lookup->frames,
				     added_frames(lookup->header));
		sizes |= lookup->size;
		uint32_t info = lookup->event->index = ht_infos_find_cached(infos, lookup->key);
		if (ht_unlikely(!info))
			request_info(reader, share, lookup);
		else if (is_local)
			__builtin_prefetch(&infos->entries[info]);
	}
	share->is_irregular |= sizes >= HT_IMPOSSIBLE_SIZE;
}

/* Any kind that the caller does not know comes here, and is refused. Returns the event's end. */
static __attribute__((noinline)) const uint64_t *
decode_note(struct ht_ring_reader *reader, struct ht_window_share *share, const uint64_t *words,
	    const uint64_t *ring_end, struct ht_ordered_event *event, uint64_t header,
	    bool is_local)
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
		if (is_local) /* Only a zoom wants them, and it has no crew. */
			frames = (struct ht_frames){ reader->path.ips + 1, reader->path.depth };
		end += added_frames(header);
	}
	const struct ht_note_header *copy =
		ht_note_copies_add(&share->notes, note, payload, frames);
	event->word = (uintptr_t)copy;
	bool binds_ring = note.kind == HT_NOTE_THREAD_START || note.kind == HT_NOTE_THREAD_NESTED;
	if (binds_ring)
		reader->turn.tid = ((const struct ht_thread_note *)(copy + 1))->tid;
	share->is_irregular |= binds_ring || note.kind == HT_NOTE_MARK;
	/* The stacks of a zoom are not for this recording. */
	if (kind == HT_EVENT_STACK_NOTE && note.kind != HT_NOTE_ZOOM)
		request_stack(reader, share, event)->is_note = true;
	return end;
}

static __attribute__((noinline)) struct ht_ordered_event *late_slot(struct ht_event_window *window)
{
	size_t index = __atomic_fetch_add(&window->late.count, 1, __ATOMIC_RELAXED);
	if (index >= window->late.capacity)
		ht_fail_for_damage();
	return &window->late.items[index];
}

void ht_ring_reader_decode(struct ht_ring_reader *reader, struct ht_event_window *window,
			   struct ht_window_share *share, const struct ht_info_table *infos,
			   const struct ht_live_blocks *live)
{
	const uint64_t *words = reader->next, *const head = reader->head;
	const uint64_t *const ring_end = reader->ring->words + reader->capacity;
	const uint64_t first_stamp = window->first_stamp;
	const int64_t size = (int64_t)window->size;
	const uint16_t ring = (uint16_t)reader->index;
	const bool is_local = window->is_local;
	struct ht_ordered_event *const slots = window->slots;
	struct info_lookup lookups[LOOKUP_BATCH], *lookup = lookups;
	size_t taken = 0;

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
			ht_likely(position >= 0) ? &slots[position] : late_slot(window);
		uint64_t word = ht_read_shared(words + ADDRESS_WORD);
		*event = (struct ht_ordered_event){ word, 0, ring, (uint8_t)kind,
						    ht_shard_key(word) };
		taken++;
		__builtin_prefetch(words + PREFETCH_WORDS);
		if (is_local)
			__builtin_prefetch(ht_recent_slot(live, word), 1);

		if (kind == HT_EVENT_ALLOC || kind == HT_EVENT_RESIZED) {
			uint64_t block_size = ht_read_shared(words + SIZE_WORD);
			words += ALLOCATION_WORDS;
			struct ht_fingerprint key = ht_fingerprint_extend(
				fingerprint_stack(reader, header, words, ring_end), block_size);
			__builtin_prefetch(ht_info_cache_slot(infos, key));
			*lookup++ = (struct info_lookup){ key, header, block_size, words, event };
			words += added_frames(header);
			if (ht_unlikely(lookup == lookups + LOOKUP_BATCH)) {
				look_up_infos(reader, share, infos, is_local, lookups, lookup);
				lookup = lookups;
			}
		} else if (ht_likely(kind >= HT_EVENT_RELEASE && kind <= HT_EVENT_RESIZE_INTENT)) {
			words += SHORT_EVENT_WORDS;
		} else if (kind == HT_EVENT_RESIZE_OUTCOME) {
			share->is_irregular |= word == HT_BLOCK_STAYS;
			words += SHORT_EVENT_WORDS;
		} else {
			look_up_infos(reader, share, infos, is_local, lookups, lookup);
			lookup = lookups;
			words = decode_note(reader, share, words, ring_end, event, header,
					    is_local);
		}
	}
	look_up_infos(reader, share, infos, is_local, lookups, lookup);
	reader->next = words;
	share->events_taken += taken;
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
