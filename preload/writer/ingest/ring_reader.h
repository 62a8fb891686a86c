/*
 * The writer's end of one ring. It decodes events, rebuilds their stacks from the differences that
 * the shim sends, and gives the room back.
 *
 * The program can overwrite a ring at any moment, so every kind, length and position is checked
 * before it is used. Damage ends the recording with a message (ht_fail_for_damage()).
 */
#pragma once

#include "preload/writer/heap/allocation_infos.h"
#include "preload/writer/heap/live_blocks.h"
#include "preload/writer/ingest/turns.h"
#include "preload/writer/ingest/window.h"

struct ht_ring_reader {
	uint32_t index;
	uint32_t capacity; /* In words. */
	struct ht_ring *ring;
	const uint64_t *next; /* The first event that has not been decoded. */
	const uint64_t *head; /* The ring's head, as of the last poll. */
	size_t rank;	      /* Consecutive among the rings of a drain. It chooses the decoder. */
	struct ht_turn turn;

	/*
	 * The stack of the last event: the fingerprint of each prefix, by depth, and the frames.
	 * During a decode the fingerprints run ahead of the path, so that the cache entries of
	 * allocation infos can be prefetched. The path has no nodes, and its `resolved` is how many
	 * outer frames are unchanged since the last request.
	 */
	size_t fingerprinted_depth;
	struct ht_fingerprint fingerprints[HT_MAX_FRAMES + 2];
	struct ht_stack_path path;

	/* That of the last request. It belongs to the thread that resolves windows. */
	_Alignas(HT_CACHE_LINE) struct ht_stack_path requested_path;
};

/* Maps the ring with this index. A reader lasts as long as the writer. */
struct ht_ring_reader *ht_ring_reader_create(int shared_fd, uint32_t index,
					     struct ht_ring_place place);

/* Reads the ring's head. Later calls see only the events that were published before this one. */
void ht_ring_reader_poll(struct ht_ring_reader *reader);

static inline bool ht_ring_reader_has_events(const struct ht_ring_reader *reader)
{
	return reader->next != reader->head;
}

/*
 * Moves events into the window, up to the first whose stamp lies beyond it. Their stacks and sizes
 * are looked up in the cache of infos, or else requested. `live` is only prefetched from.
 */
void ht_ring_reader_decode(struct ht_ring_reader *reader, struct ht_event_window *window,
			   struct ht_window_share *share, const struct ht_info_table *infos,
			   const struct ht_live_blocks *live);

/*
 * Lets the thread overwrite the decoded events. Returns whether the thread is
 * asleep for want of room and should be woken, which it is once half of the ring is free.
 */
bool ht_ring_reader_release(struct ht_ring_reader *reader);
