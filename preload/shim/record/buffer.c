#include "preload/shim/record/buffer.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/session.h"
#include "preload/shim/record/capture.h"
#include "preload/shim/record/large_rings.h"
#include "preload/shim/transport/waiting.h"

enum {
	LONGEST_WAIT_MS = 500,
	BEGINNING_WORDS = 32,
	SWEPT_PER_CLAIM = 2,
	IDLE_TRIED_PER_CLAIM = 16
};

/* Guarded by ht_process.buffers_lock. */
static struct ht_buffer *all_buffers;
static struct ht_buffer *idle_buffers;
static struct ht_buffer *sweep_position;

bool ht_buffer_owner_is_gone(const struct ht_buffer *buffer)
{
	int32_t tid = buffer->owner_tid;
	return !tid || ht_syscall(SYS_tgkill, ht_session.pid, tid, 0) == -ESRCH;
}

static void make_idle(struct ht_buffer *buffer)
{
	buffer->is_idle = true;
	ht_large_rings_end_lease(buffer);
	buffer->next_idle = idle_buffers;
	idle_buffers = buffer;
}

/* Checks a few buffers at a time for threads that ended without running our destructor. */
static void sweep(void)
{
	for (int i = 0; i < SWEPT_PER_CLAIM && all_buffers; i++) {
		struct ht_buffer *buffer = sweep_position ? sweep_position : all_buffers;
		sweep_position = buffer->next;
		if (buffer->owner_tid && !buffer->is_idle && ht_buffer_owner_is_gone(buffer))
			make_idle(buffer);
	}
}

bool ht_has_room_to_announce(struct ht_ring_producer *producer)
{
	ht_ring_rewind(producer);
	return ht_ring_make_room(producer, BEGINNING_WORDS).fits;
}

/* For a buffer whose thread is gone. */
static bool prepare_for_new_thread(struct ht_buffer *buffer)
{
	if (!buffer->producer.ring || buffer->session != ht_session.number)
		return true;
	ht_large_rings_take_back(buffer);
	return ht_has_room_to_announce(&buffer->producer);
}

static struct ht_buffer *take_idle_buffer(void)
{
	struct ht_buffer **link = &idle_buffers;
	for (int tried = 0; *link && tried < IDLE_TRIED_PER_CLAIM; tried++) {
		struct ht_buffer *buffer = *link;
		if (ht_buffer_owner_is_gone(buffer) && prepare_for_new_thread(buffer)) {
			*link = buffer->next_idle;
			buffer->is_idle = false;
			return buffer;
		}
		link = &buffer->next_idle;
	}
	return NULL;
}

static struct ht_buffer *create_buffer(void)
{
	struct ht_buffer *buffer = ht_map(sizeof(*buffer));
	if (buffer) {
		buffer->first = buffer;
		buffer->next = all_buffers;
		all_buffers = buffer;
	}
	return buffer;
}

/* Makes sure that the buffer has a ring of the current session. */
static bool open_ring(struct ht_buffer *buffer)
{
	struct ht_ring_producer *producer = &buffer->producer;
	if (producer->ring && buffer->session == ht_session.number)
		return true;
	if (!ht_session_is_connected())
		return false;
	ht_channel_drop_ring(producer);
	*producer = ht_channel_add_ring(HT_SMALL_RING_BYTES);
	buffer->session = ht_session.number;
	buffer->is_announced = false;
	return producer->ring != NULL;
}

/* Its last user may have died, or jumped out of a signal handler, in the middle of an event. */
static void drop_unfinished_event(struct ht_buffer *buffer)
{
	ht_ring_rewind(&buffer->producer);
	ht_stack_reset(&buffer->stack);
}

static void write_note(struct ht_buffer *buffer, enum ht_note_kind kind, const void *payload,
		       size_t size, const ht_caller *caller)
{
	struct ht_note_header note = { kind, size < HT_MAX_NOTE ? (uint32_t)size : HT_MAX_NOTE };
	uint32_t kept = caller ? ht_capture_stack(&buffer->stack, *caller) : 0;
	uint32_t added = caller ? buffer->stack.depth - kept : 0;
	size_t words = 2 + (note.size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
	if (!ht_buffer_reserve(buffer, words + added))
		return;
	uint64_t header = ht_header(caller ? HT_EVENT_STACK_NOTE : HT_EVENT_NOTE, kept, added);
	uint64_t *event = ht_buffer_begin_event(buffer, header, words + added);
	memcpy(event + 1, &note, sizeof(note));
	memcpy(event + 2, payload, note.size);
	if (caller)
		ht_buffer_copy_frames(buffer, event + words, kept);
	ht_ring_publish(&buffer->producer);
}

/* Tells the writer that the ring is the calling thread's from here on. */
static void announce(struct ht_buffer *buffer, enum ht_note_kind kind)
{
	struct ht_thread_note note = { .thread = ht_self.id,
				       .tid = (uint32_t)ht_syscall(SYS_gettid) };
	ht_syscall(SYS_prctl, PR_GET_NAME, note.name);
	drop_unfinished_event(buffer);
	buffer->quick_strides = 0;
	write_note(buffer, kind, &note, sizeof(note), NULL);
	buffer->is_announced = true;
}

static struct ht_buffer *claim_buffer(void)
{
	ht_lock(&ht_process.buffers_lock);
	struct ht_buffer *buffer = take_idle_buffer();
	if (!buffer) {
		sweep();
		buffer = take_idle_buffer();
	}
	if (!buffer)
		buffer = create_buffer();
	if (buffer) {
		buffer->owner_tid = 0;
		buffer->ring_change = HT_RING_STAYS;
		if (open_ring(buffer)) {
			buffer->owner_tid = (int32_t)ht_syscall(SYS_gettid);
		} else {
			make_idle(buffer);
			buffer = NULL;
		}
	}
	ht_unlock(&ht_process.buffers_lock);
	return buffer;
}

void ht_buffer_begin_thread(uint32_t id, struct ht_stack_bounds stack)
{
	ht_signal_mask signals = ht_block_signals();
	/* It has one already if a signal handler allocated before its start routine ran. */
	struct ht_buffer *buffer = ht_self.buffer ? ht_self.buffer->first : claim_buffer();
	ht_self.id = id;
	for (struct ht_buffer *other = buffer; other; other = other->spare) {
		other->user = 0;
		other->is_announced = false;
	}
	if (buffer) {
		ht_stack_set_bounds(&buffer->stack, stack);
		announce(buffer, HT_NOTE_THREAD_START);
		ht_self.buffer = buffer;
	}
	ht_restore_signals(signals);
}

void ht_buffer_end_thread(void)
{
	ht_lock(&ht_process.buffers_lock);
	if (ht_self.buffer && !ht_self.buffer->first->is_idle)
		make_idle(ht_self.buffer->first);
	ht_unlock(&ht_process.buffers_lock);
}

/* Returns whether the buffer is free, after freeing it if its user's stack frame is gone. */
static bool reclaim(struct ht_buffer *buffer)
{
	uintptr_t user = buffer->user;
	if (!user)
		return true;
	struct ht_stack_bounds stack = buffer->stack.bounds;
	if ((user - stack.low < stack.size || ht_is_readable(user)) &&
	    ((const struct ht_buffer_user *)user)->buffer == buffer)
		return false;
	if (buffer->producer.ring)
		drop_unfinished_event(buffer);
	buffer->user = 0;
	return true;
}

static bool is_ready(const struct ht_buffer *buffer)
{
	return buffer->is_announced && buffer->session == ht_session.number;
}

/* Makes a free buffer the current one, announcing it with that note if need be. Block signals. */
static struct ht_buffer *switch_to_free_buffer(enum ht_note_kind announcement)
{
	if (!ht_self.buffer)
		return NULL;
	struct ht_buffer *first = ht_self.buffer->first, **link = &first;
	while (*link && !reclaim(*link))
		link = &(*link)->spare;
	if (!*link || !is_ready(*link)) {
		ht_lock(&ht_process.buffers_lock);
		if (!*link && (*link = create_buffer()))
			(*link)->first = first;
		bool is_open = *link && open_ring(*link);
		ht_unlock(&ht_process.buffers_lock);
		if (!is_open)
			return NULL;
		ht_stack_set_bounds(&(*link)->stack, first->stack.bounds);
		announce(*link, announcement);
	}
	return ht_self.buffer = *link;
}

bool ht_buffer_reopen(void)
{
	return switch_to_free_buffer(HT_NOTE_THREAD_START) != NULL;
}

HT_COLD struct ht_buffer *ht_buffer_enter_any(struct ht_buffer_user *user)
{
	ht_signal_mask signals = ht_block_signals();
	struct ht_buffer *buffer = switch_to_free_buffer(HT_NOTE_THREAD_NESTED);
	if (!ht_buffer_try_enter(buffer, user) && ht_session_is_connected())
		ht_count_lost_event();
	ht_restore_signals(signals);
	return buffer;
}

/* A thread's first buffer may have a larger ring than its spare ones. */
static void return_to_first_buffer(void)
{
	ht_signal_mask signals = ht_block_signals();
	struct ht_buffer *first = ht_self.buffer ? ht_self.buffer->first : NULL;
	if (first && is_ready(first) && reclaim(first))
		ht_self.buffer = first;
	ht_restore_signals(signals);
}

/* The writer wakes only some of the waiting threads at a time, so the wait has a limit. */
static bool wait_for_room(struct ht_writer_wait *wait, struct ht_ring *ring)
{
	for (int waited_ms = 0; waited_ms < LONGEST_WAIT_MS && ring->waiting && ht_check_writer();
	     waited_ms += HT_SLEEP_MS)
		if (!ht_wait_for_writer(wait, &ring->waiting, 1))
			return false;
	return true;
}

HT_COLD bool ht_buffer_reserve_slow(struct ht_buffer *buffer, size_t words)
{
	if (buffer != buffer->first && buffer->is_announced)
		return_to_first_buffer();
	if (buffer->session == ht_session.number && ht_session_is_connected())
		ht_large_rings_count_stride(buffer);
	struct ht_writer_wait wait = { 0 };
	/* `waiting` is set before the second look at the tail, so no wake-up can be missed. */
	for (bool will_sleep = false;; will_sleep = true) {
		if (buffer->session != ht_session.number || !ht_check_writer())
			return false;
		if (will_sleep)
			atomic_store(&buffer->producer.ring->waiting, 1);
		struct ht_ring_room room = ht_ring_make_room(&buffer->producer, words);
		if (room.should_wake_writer)
			ht_wake_writer();
		if (room.fits)
			return true;
		if (will_sleep && !wait_for_room(&wait, buffer->producer.ring))
			return false;
	}
}

/* The session may have ended, or be a forked child's, since the change was asked for. */
HT_COLD void ht_buffer_change_ring(struct ht_buffer *buffer)
{
	ht_signal_mask signals = ht_block_signals();
	ht_lock(&ht_process.buffers_lock);
	enum ht_ring_change change = atomic_exchange(&buffer->ring_change, HT_RING_STAYS);
	bool is_open = buffer->session == ht_session.number && ht_session_is_connected();
	bool is_lent = is_open && change == HT_RING_WANTS_LARGE && ht_large_rings_lend(buffer);
	if (is_open && change == HT_RING_IS_RECALLED) {
		ht_large_rings_take_back(buffer);
		ht_stack_reset(&buffer->stack);
	}
	ht_unlock(&ht_process.buffers_lock);
	if (is_lent)
		announce(buffer, HT_NOTE_THREAD_NESTED);
	ht_restore_signals(signals);
}

void ht_buffer_write_note(struct ht_buffer *buffer, enum ht_note_kind kind, const void *payload,
			  size_t size, const ht_caller *caller)
{
	ht_buffer_settle_ring(buffer);
	write_note(buffer, kind, payload, size, caller);
}

void ht_buffers_forget_stacks(void)
{
	ht_lock(&ht_process.buffers_lock);
	for (struct ht_buffer *buffer = all_buffers; buffer; buffer = buffer->next)
		atomic_store_explicit(&buffer->stack.fast_size, 0, memory_order_relaxed);
	ht_unlock(&ht_process.buffers_lock);
}

static void replace_ring_with_scratch(const struct ht_ring_producer *producer)
{
	if (producer->ring)
		ht_map_at(producer->ring, producer->place.bytes, MAP_FIXED | MAP_NORESERVE, -1);
}

void ht_buffers_retire(void)
{
	ht_large_rings_retire();
	for (struct ht_buffer *buffer = all_buffers; buffer; buffer = buffer->next)
		replace_ring_with_scratch(&buffer->producer);
}

void ht_buffers_reset_in_child(bool may_be_interrupted)
{
	const struct ht_buffer *own = ht_self.buffer ? ht_self.buffer->first : NULL;
	struct ht_buffer *buffer = all_buffers;
	all_buffers = idle_buffers = sweep_position = NULL;
	ht_large_rings_reset_in_child();
	for (struct ht_buffer *next; buffer; buffer = next) {
		next = buffer->next;
		if (buffer->first != own)
			ht_unmap(buffer, sizeof(*buffer));
		else if (!buffer->user) /* Interrupted code may enter it, and must find no room. */
			buffer->producer.cursor = buffer->producer.limit = NULL;
		else if (may_be_interrupted) /* Its event resumes when the handler returns. */
			replace_ring_with_scratch(&buffer->producer);
	}
	ht_self.buffer = NULL;
}
