/* Finds room at the producing end of a ring. One thread writes to a ring at a time. */
#pragma once

#include "preload/protocol/protocol.h"

enum {
	HT_STRIDES_PER_RING = 8 /* A thread looks at the writer's tail after each. */
};

struct ht_ring_producer {
	uint64_t *cursor; /* Where the next event goes. */
	uint64_t *limit;  /* Up to here there is room, with no need to look at the writer's tail. */
	struct ht_ring *ring;
	struct ht_ring_place place;
};

/* Moves the cursor to the end of what has been published, dropping any half-written event. */
void ht_ring_rewind(struct ht_ring_producer *producer);

struct ht_ring_room {
	bool fits;
	bool should_wake_writer; /* More than a fifth of the ring is waiting to be read. */
};

/* Moves the cursor and the limit so that `words` fit, if the writer has left room for them. */
struct ht_ring_room ht_ring_make_room(struct ht_ring_producer *producer, size_t words);

static inline __attribute__((always_inline)) bool
ht_ring_has_room(const struct ht_ring_producer *producer, size_t words)
{
	return (uintptr_t)producer->cursor + words * sizeof(uint64_t) <= (uintptr_t)producer->limit;
}
