/*
 * The producing end of a ring, whose layout protocol.h describes. One thread writes to it at a
 * time. An event takes three steps: make room, fill in its words at `cursor`, and publish it.
 */
#pragma once

#include <sys/single_threaded.h>

#include "preload/protocol/protocol.h"
#include "preload/shim/base/arch.h"
#include "preload/shim/base/system.h"

struct ht_ring_producer {
	uint64_t *cursor; /* Where the next event goes. */
	uint64_t *limit;  /* Up to here there is room, with no need to look at the writer's tail. */
	struct ht_ring *ring;
	uint32_t index;
};

/* Moves the cursor to the end of what has been published, dropping any half-written event. */
void ht_ring_rewind(struct ht_ring_producer *producer);

struct ht_ring_room {
	bool fits;
	bool should_wake_writer; /* More than an eighth of the ring is waiting to be read. */
};

/* Moves the cursor and the limit so that `words` fit, if the writer has left room for them. */
struct ht_ring_room ht_ring_make_room(struct ht_ring_producer *producer, size_t words);

static HT_INLINE bool ht_ring_has_room(const struct ht_ring_producer *producer, size_t words)
{
	return (uintptr_t)producer->cursor + words * sizeof(uint64_t) <= (uintptr_t)producer->limit;
}

static HT_INLINE uint64_t ht_take_stamp(struct ht_control *control)
{
	if (__libc_single_threaded)
		return ht_increment_alone(&control->next_stamp);
	/* Release, matched by the writer's acquire: it then sees all that was published before. */
	return atomic_fetch_add_explicit(&control->next_stamp, 1, memory_order_acq_rel);
}

/* Stamps and publishes the event at the cursor, whose other words have been written. */
static HT_INLINE void ht_ring_publish(struct ht_ring_producer *producer, struct ht_control *control,
				      uint64_t header, size_t words)
{
	enum {
		PREFETCH_WORDS = 32
	};
	uint64_t *event = producer->cursor;
	struct ht_ring *ring = producer->ring;
	event[0] = header | ht_take_stamp(control) << HT_STAMP_SHIFT;
	producer->cursor = event + words;
	/* Release, matched by the writer's acquire of the head: it then sees the whole event. */
	atomic_store_explicit(&ring->head, (uint32_t)(event + words - ring->words),
			      memory_order_release);
	ht_prefetch_for_writing(event + PREFETCH_WORDS);
}
