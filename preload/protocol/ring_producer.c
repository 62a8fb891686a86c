#include "preload/protocol/ring_producer.h"

void ht_ring_rewind(struct ht_ring_producer *producer)
{
	producer->cursor = producer->limit = producer->ring->words + producer->ring->head;
}

struct ht_ring_room ht_ring_make_room(struct ht_ring_producer *producer, size_t words)
{
	struct ht_ring *ring = producer->ring;
	size_t size = ht_ring_capacity(producer->place);
	size_t head = (size_t)(producer->cursor - ring->words);
	/* Acquire, matched by the writer's store: it has finished with all before the tail. */
	size_t tail = atomic_load(&ring->tail);
	size_t used = head >= tail ? head - tail : head + size - tail;
	struct ht_ring_room room = { .should_wake_writer = used > size / 5 };
	if (tail >= size) /* It has been overwritten. */
		return room;

	/*
	 * An event is never split. One word always stays free at the end, for the wrap mark, and
	 * one before the tail, so that a full ring differs from an empty one.
	 */
	if (head >= tail && head + words >= size) {
		if (tail <= words)
			return room;
		*producer->cursor = HT_EVENT_WRAP;
		producer->cursor = ring->words;
		head = 0;
	}
	size_t free_words = (head >= tail ? size : tail) - 1 - head;
	room.fits = free_words >= words;
	/* The limit brings the thread back here after each stride, to wake the writer. */
	size_t stride = words + size / HT_STRIDES_PER_RING;
	if (room.fits)
		producer->limit = producer->cursor + (free_words < stride ? free_words : stride);
	return room;
}
