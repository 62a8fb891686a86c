/* Announces each thread to the writer when it begins, and when it ends. */
#pragma once

#include "preload/shim/base/session.h"
#include "preload/shim/record/buffer.h"

/* Arranges to hear of the end of threads. */
void ht_threads_init(void);
/* Ids count from 1, the main thread, and are never reused within a process. */
uint32_t ht_new_thread_id(void);

/* Each of these announces the calling thread. */
void ht_threads_begin_main(void);
/* For one that our pthread_create has started. Call within the shim's scope. */
void ht_threads_begin_new(uint32_t id, bool has_supplied_stack);

/* In a forked child, the first forgets the parent's threads. The second announces the one left. */
void ht_threads_reset_in_child(bool may_be_interrupted);
void ht_threads_begin_in_child(void);

struct ht_buffer *ht_threads_enter_buffer_slow(struct ht_buffer_user *user);
bool ht_threads_rejoin_slow(void);

/*
 * Returns a buffer of the calling thread's, marked busy, or NULL if nothing can be recorded. A
 * thread whose start we did not see is announced here, at its first event.
 */
static HT_INLINE struct ht_buffer *ht_threads_enter_buffer(struct ht_buffer_user *user)
{
	struct ht_buffer *buffer = ht_self.buffer;
	return ht_buffer_try_enter(buffer, user) ? buffer : ht_threads_enter_buffer_slow(user);
}

static inline bool ht_buffer_is_stale(const struct ht_buffer *buffer)
{
	return buffer && (buffer->session != ht_session.number || !buffer->producer.ring);
}

/*
 * Announces the calling thread again if its ring is that of an earlier session. Returns false, and
 * counts a lost event, if it cannot record.
 */
static inline bool ht_threads_rejoin(void)
{
	return ht_likely(!ht_buffer_is_stale(ht_self.buffer)) || ht_threads_rejoin_slow();
}
