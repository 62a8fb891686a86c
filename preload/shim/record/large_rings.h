/*
 * Lends large rings to the busy threads. Every thread begins on a small ring. One that sends a
 * burst of events, at a pace that is not far below the others', takes a *lease* on a large one, and
 * parks its own. It renews the lease at each stride. If the lease has run out when another thread
 * finds no large ring free, that thread takes the ring over. Time is counted in stamps.
 *
 * The holder may be asleep, and uses no locked instruction to enter its buffer. So the taker first
 * recalls the ring, then has the kernel run a memory barrier on every core, and then looks whether
 * the buffer is busy. If it is not, the holder's next event will find no room and see the recall.
 * If it is, the ring stays, and the holder hands it back itself.
 */
#pragma once

#include "preload/shim/record/buffer.h"

/* Call at the start of each session, before it has a ring. */
void ht_large_rings_start(void);
void ht_large_rings_reset_in_child(void);

/* The buffer's user calls this whenever it has to look for room. It may set buffer->ring_change. */
void ht_large_rings_count_stride(struct ht_buffer *buffer);

/* Call the rest with ht_process.buffers_lock held. */

/* Returns whether the buffer now has a large ring, in which there is room to announce it. */
bool ht_large_rings_lend(struct ht_buffer *buffer);
/* Puts the buffer back on its own ring, if it has a lease. Nobody may be writing an event to it. */
void ht_large_rings_take_back(struct ht_buffer *buffer);
/* Offers the large ring of an ending thread, if it has one, before all others. */
void ht_large_rings_end_lease(struct ht_buffer *buffer);
/* At a session's end, this unmaps the parked rings and the free ones. Buffers keep the rest. */
void ht_large_rings_retire(void);
