/*
 * Publishes events in a ring, whose layout protocol.h describes. An event takes four steps: make
 * room, begin it, fill in its words, and publish it.
 */
#pragma once

#include <sys/single_threaded.h>

#include "preload/protocol/ring_producer.h"
#include "preload/shim/base/arch.h"
#include "preload/shim/base/system.h"

/* Either way a release, matched in ht_ingest_begin(), which sees all that was published before. */
static HT_INLINE uint64_t ht_take_stamp(struct ht_control *control)
{
	if (__libc_single_threaded)
		return ht_increment_alone(&control->next_stamp);
	return atomic_fetch_add_explicit(&control->next_stamp, 1, memory_order_acq_rel);
}

/*
 * Stamps an event of that many words, and returns it with its header written. The stamp comes
 * before the other words, because a locked instruction waits for all earlier stores.
 */
static HT_INLINE uint64_t *ht_ring_begin_event(struct ht_ring_producer *producer,
					       struct ht_control *control, uint64_t header,
					       size_t words)
{
	enum {
		PREFETCH_WORDS = 128
	};
	uint64_t *event = producer->cursor;
	event[0] = header | ht_take_stamp(control) << HT_STAMP_SHIFT;
	producer->cursor = event + words;
	ht_prefetch_for_writing(event + PREFETCH_WORDS);
	return event;
}

static HT_INLINE void ht_ring_publish(struct ht_ring_producer *producer)
{
	struct ht_ring *ring = producer->ring;
	/* Release, matched by the writer's acquire of the head: it then sees the whole event. */
	atomic_store_explicit(&ring->head, (uint32_t)(producer->cursor - ring->words),
			      memory_order_release);
}
