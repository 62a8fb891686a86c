/* The shim's end of the memory that it shares with the writer: the control block and the rings. */
#pragma once

#include "preload/protocol/ring_producer.h"
#include "preload/shim/base/system.h"

enum {
	HT_MAX_LARGE_RINGS = 1024
};

/* Valid while the session is connected. A forked child inherits none of the shared memory. */
extern struct ht_control *ht_control HT_HIDDEN;

/* Creates ht_control, and sets fds for the writer. Returns NULL, or what went wrong. */
const char *ht_channel_create(int fds[static HT_FD_COUNT]);
/* Creates two more such files, which the writer is to map. The caller closes them in any case. */
const char *ht_channel_create_for_zoom(int *shared_fd, int *lifeline_fd);
/* For when no thread can be using it any more. The writer takes this as the program's end. */
void ht_channel_destroy(void);
/*
 * Maps private memory over the control block, so that code which is still using it does no harm:
 * other threads at a detach, or the interrupted code in a child that a signal handler has forked.
 * The writer takes this as the program's end too. The next attached session reuses the address.
 */
void ht_channel_replace_with_scratch(void);

/* How many of them the limits on file size and address space allow. */
uint32_t ht_channel_room_for_large_rings(void);
/*
 * Call with ht_process.buffers_lock held. `bytes` is one of the two sizes. The result's ring is
 * NULL if there is no room for it.
 */
struct ht_ring_producer ht_channel_add_ring(size_t bytes);
/* For a ring of a session that has ended, to which nobody is writing. */
void ht_channel_drop_ring(struct ht_ring_producer *producer);

bool ht_writer_is_alive(void);
/* Returns whether the session is connected. If its writer has died, it gives up first. */
bool ht_check_writer(void);
void ht_wake_writer(void);
void ht_post_request(struct ht_request *request);
/*
 * Waits until all that has been posted is answered. Returns false if the writer died first, or the
 * wait was given up (waiting.h). Avoid calling it with signals blocked, as under a lock.
 */
bool ht_await_answer(struct ht_request *request);
/* Does both. */
bool ht_ask_writer(struct ht_request *request);

static inline void ht_count_lost_event(void)
{
	atomic_fetch_add_explicit(&ht_control->lost_events, 1, memory_order_relaxed);
}
