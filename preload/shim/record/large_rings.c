#include "preload/shim/record/large_rings.h"

#include <sys/param.h>

#include "preload/shim/base/session.h"
#include "preload/shim/patch/barrier.h"

enum {
	RINGS_PER_CORE = 2,
	LEAST_RINGS = 8,
	/*
	 * A stride of N words is quick if all threads together take at most N * most_rings stamps
	 * meanwhile. An event has about four words, so that is a quarter of a fair share.
	 */
	SMALL_STRIDE_WORDS = HT_SMALL_RING_BYTES / HT_STRIDES_PER_RING / sizeof(uint64_t),
	STRIDES_TO_BE_BUSY = HT_STRIDES_PER_RING / 2, /* Quick ones in a row. */
	/* A lease lasts as long as eight quick strides, so that rings seldom change hands. */
	LEASE_WORDS = HT_LARGE_RING_BYTES / sizeof(uint64_t)
};

struct ht_ring_lease {
	struct ht_buffer *holder;	/* NULL if the large ring is free. */
	struct ht_ring_producer parked; /* The holder's own ring, or else the large one. */
	_Atomic uint64_t last_stamp;	/* Set to 0 when the ring is freed, or its holder ends. */
};

/* Guarded by ht_process.buffers_lock, but for last_stamp. */
static struct ht_ring_lease leases[HT_MAX_LARGE_RINGS];
static uint32_t ring_count;
static uint32_t allowed_rings;

void ht_large_rings_start(void)
{
	allowed_rings = ht_channel_room_for_large_rings();
}

static uint32_t most_rings(void)
{
	uint32_t wanted = MAX(ht_control->cores * RINGS_PER_CORE, LEAST_RINGS);
	return MIN(wanted, allowed_rings);
}

void ht_large_rings_reset_in_child(void)
{
	ring_count = 0;
}

static uint64_t current_stamp(void)
{
	return atomic_load_explicit(&ht_control->next_stamp, memory_order_relaxed);
}

static void renew(struct ht_ring_lease *lease)
{
	atomic_store_explicit(&lease->last_stamp,
			      current_stamp() + (uint64_t)LEASE_WORDS * most_rings(),
			      memory_order_relaxed);
}

void ht_large_rings_count_stride(struct ht_buffer *buffer)
{
	struct ht_ring_lease *lease = buffer->lease;
	if (buffer != buffer->first || buffer->is_idle)
		return;
	if (lease) {
		renew(lease);
		return;
	}
	uint64_t now = current_stamp();
	bool was_quick = now - buffer->stride_stamp <= (uint64_t)SMALL_STRIDE_WORDS * most_rings();
	buffer->stride_stamp = now;
	buffer->quick_strides = was_quick ? buffer->quick_strides + 1 : 0;
	if (buffer->quick_strides >= STRIDES_TO_BE_BUSY) {
		buffer->quick_strides = 0;
		buffer->ring_change = HT_RING_WANTS_LARGE;
	}
}

/* The parked ring's limit stays NULL, so the holder finds no room while this is half done. */
static void exchange_rings(struct ht_buffer *buffer, struct ht_ring_lease *lease)
{
	struct ht_ring_producer used = buffer->producer;
	used.limit = NULL;
	buffer->producer = lease->parked;
	lease->parked = used;
}

void ht_large_rings_take_back(struct ht_buffer *buffer)
{
	struct ht_ring_lease *lease = buffer->lease;
	if (!lease)
		return;
	exchange_rings(buffer, lease);
	buffer->lease = NULL;
	lease->holder = NULL;
	lease->last_stamp = 0;
}

void ht_large_rings_end_lease(struct ht_buffer *buffer)
{
	if (buffer->lease)
		buffer->lease->last_stamp = 0;
}

/* A limit that is not NULL was set by an event that had begun before the recall. */
static void recall(struct ht_ring_lease *lease)
{
	struct ht_buffer *holder = lease->holder;
	holder->ring_change = HT_RING_IS_RECALLED;
	__atomic_store_n(&holder->producer.limit, NULL, __ATOMIC_SEQ_CST);
	/* A child of vfork in another PID namespace would find every thread gone. */
	if ((ht_buffer_owner_is_gone(holder) && ht_syscall(SYS_getpid) == ht_session.pid) ||
	    (ht_barrier_on_all_cores() && !holder->user &&
	     !__atomic_load_n(&holder->producer.limit, __ATOMIC_SEQ_CST)))
		ht_large_rings_take_back(holder);
	else
		renew(lease); /* The next thread is to try another. */
}

static struct ht_ring_lease *add_ring(void)
{
	struct ht_ring_lease *lease = &leases[ring_count];
	*lease = (struct ht_ring_lease){ .parked = ht_channel_add_ring(HT_LARGE_RING_BYTES) };
	if (!lease->parked.ring)
		return NULL;
	ring_count++;
	return lease;
}

/* Prefers a ring that is not needed any more to a new one, and that to one of a quiet thread. */
static struct ht_ring_lease *find_free_ring(void)
{
	struct ht_ring_lease *oldest = NULL;
	for (struct ht_ring_lease *lease = leases; lease < leases + ring_count; lease++)
		if (!oldest || !lease->holder || lease->last_stamp < oldest->last_stamp)
			oldest = lease;
	struct ht_ring_lease *added =
		ring_count < most_rings() && (!oldest || oldest->last_stamp) ? add_ring() : NULL;
	if (added || !oldest)
		return added;
	if (oldest->holder && oldest->last_stamp < current_stamp())
		recall(oldest);
	return oldest->holder ? NULL : oldest;
}

bool ht_large_rings_lend(struct ht_buffer *buffer)
{
	struct ht_ring_lease *lease = find_free_ring();
	if (!lease || !ht_has_room_to_announce(&lease->parked))
		return false;
	exchange_rings(buffer, lease);
	buffer->lease = lease;
	lease->holder = buffer;
	renew(lease);
	return true;
}

void ht_large_rings_retire(void)
{
	for (; ring_count; ring_count--) {
		struct ht_ring_lease *lease = &leases[ring_count - 1];
		if (lease->holder)
			lease->holder->lease = NULL;
		ht_channel_drop_ring(&lease->parked);
	}
}
