/*
 * A thread buffer is one thread's way to the writer: a ring, and the stack last sent through it.
 *
 * It is marked busy while an event is being written. A signal handler may interrupt that call, and
 * then return to it, jump out of it for good, or switch to a coroutine and resume it much later. We
 * cannot tell which, so a call that finds the buffer busy leaves it alone, and makes another one
 * the thread's current buffer. The old one is used again once its call has finished, or once that
 * call's stack frame has been overwritten or unmapped, which shows that it never will.
 *
 * The buffers of ended threads are reused, and are unmapped only in a forked child.
 */
#pragma once

#include "preload/shim/base/state.h"
#include "preload/shim/transport/channel.h"
#include "preload/shim/transport/ring.h"
#include "preload/shim/unwind/stack_cache.h"

/* This lies in the stack frame of the call that writes an event. */
struct ht_buffer_user {
	struct ht_buffer *volatile buffer;
};

/* What is to be done about the buffer's ring before its next event; see large_rings.h. */
enum ht_ring_change {
	HT_RING_STAYS,
	HT_RING_WANTS_LARGE,
	HT_RING_IS_RECALLED
};

struct ht_buffer {
	_Atomic uintptr_t user; /* The address of an ht_buffer_user while it is busy, or else 0. */
	struct ht_ring_producer producer;
	uint32_t session;  /* The number of the session that the ring belongs to. */
	bool is_announced; /* The writer has been told whose ring it is. */

	_Atomic uint32_t ring_change;
	uint32_t quick_strides;
	uint64_t stride_stamp;		     /* When the last stride began. */
	struct ht_ring_lease *_Atomic lease; /* NULL while it uses its own ring. */

	/* A list of one thread's buffers. */
	struct ht_buffer *first;
	struct ht_buffer *spare;
	struct ht_buffer *next; /* Among all buffers. */
	struct ht_buffer *next_idle;
	int32_t owner_tid;    /* 0 unless it is a thread's first. */
	_Atomic bool is_idle; /* Its thread is ending or gone. */
	struct ht_stack_cache stack;
};

/* Gives the calling thread that id and a buffer, and announces it to the writer. */
void ht_buffer_begin_thread(uint32_t id, struct ht_stack_bounds stack);
/* The buffer stays usable, and is reused only once the kernel has forgotten the thread. */
void ht_buffer_end_thread(void);
/*
 * Gives the calling thread's buffer a ring of the current session, and announces it again. The
 * thread must have a buffer, and its signals blocked. Returns false if that cannot be done now.
 */
bool ht_buffer_reopen(void);

/*
 * Marks one of the calling thread's buffers busy, and makes it the current one. Returns NULL, and
 * counts a lost event, if there is none to use.
 */
struct ht_buffer *ht_buffer_enter_any(struct ht_buffer_user *user);
void ht_buffer_change_ring(struct ht_buffer *buffer);
/* Waits for the writer to leave room. Returns false if the session has ended. */
bool ht_buffer_reserve_slow(struct ht_buffer *buffer, size_t words);

/*
 * Writes an event: the header, these bytes padded to whole words, and the stack unless it is NULL.
 */
void ht_buffer_write_note(struct ht_buffer *buffer, enum ht_note_kind kind, const void *payload,
			  size_t size, const ht_caller *caller);

/* Makes every thread's next walk a full one. */
void ht_buffers_forget_stacks(void);
/*
 * Maps private memory over every ring, where an event in progress ends harmlessly. Call with
 * ht_process.buffers_lock held.
 */
void ht_buffers_retire(void);
/* Drops the parent's buffers. may_be_interrupted: a signal handler may have forked in mid-event. */
void ht_buffers_reset_in_child(bool may_be_interrupted);

bool ht_buffer_owner_is_gone(const struct ht_buffer *buffer);
/* A ring is announced with signals blocked, so that should not have to wait for room. */
bool ht_has_room_to_announce(struct ht_ring_producer *producer);

static inline struct ht_stack_bounds ht_own_stack_bounds(void)
{
	const struct ht_buffer *buffer = ht_self.buffer;
	return buffer ? buffer->stack.bounds : (struct ht_stack_bounds){ 0 };
}

/*
 * Only the thread's own signal handlers compete for the buffer, so no locked instruction is needed.
 * `user` must stay in scope until ht_buffer_leave().
 */
static HT_INLINE bool ht_buffer_try_enter(struct ht_buffer *buffer, struct ht_buffer_user *user)
{
	if (ht_unlikely(!buffer))
		return false;
	user->buffer = buffer;
	if (ht_likely(ht_replace_alone(&buffer->user, 0, (uintptr_t)user)))
		return true;
	user->buffer = NULL; /* An abandoned call may have had its frame at this very place. */
	return false;
}

static HT_INLINE void ht_buffer_leave(struct ht_buffer *buffer)
{
	/* Release, matched by the load in recall(): whoever takes the ring sees where it ends. */
	atomic_store_explicit(&buffer->user, 0, memory_order_release);
}

/* Call before unwinding for an event that may have to look for room. It may reset the stack. */
static HT_INLINE void ht_buffer_settle_ring(struct ht_buffer *buffer)
{
	if (ht_unlikely(buffer->ring_change))
		ht_buffer_change_ring(buffer);
}

/* Makes room for an event at the producer's cursor. */
static HT_INLINE bool ht_buffer_reserve(struct ht_buffer *buffer, size_t words)
{
	return ht_ring_has_room(&buffer->producer, words) || ht_buffer_reserve_slow(buffer, words);
}

/* Copies the cached frames after the first `kept` to the end of an event. */
static inline void ht_buffer_copy_frames(struct ht_buffer *buffer, uint64_t *to, uint32_t kept)
{
	const struct ht_cached_frame *frames = ht_stack_frames(&buffer->stack);
	for (uint32_t level = kept + 1, depth = buffer->stack.depth; level <= depth; level++)
		*to++ = frames[level].ip;
}

static HT_INLINE uint64_t *ht_buffer_begin_event(struct ht_buffer *buffer, uint64_t header,
						 size_t words)
{
	return ht_ring_begin_event(&buffer->producer, ht_control, header, words);
}
