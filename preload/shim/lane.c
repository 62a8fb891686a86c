#include "preload/shim/lane.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "preload/shim/pages/thread_stacks.h"
#include "preload/shim/record.h"
#include "preload/shim/session.h"
#include "preload/shim/threads.h"

enum {
	SMALLEST_SIGNAL_FRAME = 1024
};
enum {
	MAX_NESTING = 8,
	CHECK_WRITER_MS = 50,
	LONGEST_WAIT_MS = 500,
	SWEPT_PER_CLAIM = 2,
	IDLE_TRIED_PER_CLAIM = 16
};

/* Guarded by ht_process.lock. */
static struct ht_lane *all_lanes;
static struct ht_lane *idle_lanes;
static struct ht_lane *sweep_position;

static _Atomic uint32_t last_thread_id = HT_MAIN_THREAD;

uint32_t ht_new_thread_id(void)
{
	return ++last_thread_id;
}

static bool is_gone(int32_t tid)
{
	return !tid || ht_syscall(SYS_tgkill, ht_session_pid(), tid, 0) == -ESRCH;
}

static void make_idle(struct ht_lane *lane)
{
	lane->is_idle = true;
	lane->next_idle = idle_lanes;
	idle_lanes = lane;
}

/* Finds the lanes of threads that ended without running our destructor. */
static void sweep(void)
{
	for (int i = 0; i < SWEPT_PER_CLAIM && all_lanes; i++) {
		struct ht_lane *lane = sweep_position ? sweep_position : all_lanes;
		sweep_position = lane->next;
		if (lane->owner_tid && !lane->is_idle && is_gone(lane->owner_tid))
			make_idle(lane);
	}
}

static struct ht_lane *take_idle_lane(void)
{
	struct ht_lane **link = &idle_lanes;
	for (int tried = 0; *link && tried < IDLE_TRIED_PER_CLAIM; tried++) {
		struct ht_lane *lane = *link;
		if (is_gone(lane->owner_tid)) {
			*link = lane->next_idle;
			lane->is_idle = false;
			return lane;
		}
		link = &lane->next_idle;
	}
	return NULL;
}

static struct ht_lane *create_lane(void)
{
	struct ht_lane *lane = ht_map(sizeof(*lane));
	if (lane) {
		lane->next = all_lanes;
		all_lanes = lane;
	}
	return lane;
}

static bool open_ring(struct ht_lane *lane)
{
	if (lane->ring && lane->session == ht_session_number())
		return true;
	if (!ht_session_is_connected())
		return false;
	if (lane->ring) /* Retired, and its last user has moved on. */
		ht_unmap(lane->ring, ht_ring_bytes(lane->ring_index));
	lane->ring = ht_channel_add_ring(&lane->ring_index);
	lane->session = ht_session_number();
	lane->cursor = lane->limit = lane->ring ? lane->ring->words : NULL;
	return lane->ring != NULL;
}

/* A thread that died, or jumped out of a handler, in mid-record may have left its cursor ahead. */
static void rewind_to_head(struct ht_lane *lane)
{
	lane->cursor = lane->limit = lane->ring->words + lane->ring->head;
	ht_stack_reset(&lane->stack);
}

static void announce(struct ht_lane *lane, enum ht_note_kind kind)
{
	struct ht_thread_note note = { .thread = ht_self.id,
				       .tid = (uint32_t)ht_syscall(SYS_gettid) };
	ht_syscall(SYS_prctl, PR_GET_NAME, note.name);
	rewind_to_head(lane);
	ht_lane_write_note(lane, kind, &note, sizeof(note), NULL);
}

static struct ht_lane *claim_lane(void)
{
	ht_lock(&ht_process.lock);
	struct ht_lane *lane = take_idle_lane();
	if (!lane) {
		sweep();
		lane = take_idle_lane();
	}
	if (!lane)
		lane = create_lane();
	if (lane) {
		lane->owner_tid = 0;
		if (open_ring(lane)) {
			lane->owner_tid = (int32_t)ht_syscall(SYS_gettid);
		} else {
			make_idle(lane);
			lane = NULL;
		}
	}
	ht_unlock(&ht_process.lock);
	return lane;
}

void ht_lane_begin_thread(uint32_t id, uintptr_t stack_low, size_t stack_size)
{
	ht_signal_mask signals = ht_block_signals();
	struct ht_lane *lane = ht_self.lane;
	ht_self.id = id;
	/* It has one already if a signal handler allocated before its start routine ran. */
	if (!lane && (lane = claim_lane())) {
		for (struct ht_lane *level = lane; level; level = level->nested) {
			level->busy = false;
			level->entered_at = 0;
		}
	}
	if (lane) {
		ht_stack_set_home(&lane->stack, stack_low, stack_size);
		announce(lane, HT_NOTE_THREAD_START);
		ht_self.lane = lane;
	}
	ht_restore_signals(signals);
}

bool ht_lane_rejoin(void)
{
	struct ht_lane *lane = ht_self.lane;
	if (ht_likely(!lane || (lane->session == ht_session_number() && lane->ring)))
		return true;
	ht_signal_mask signals = ht_block_signals();
	ht_lock(&ht_process.lock);
	/* A busy lane is in a record that a signal handler has interrupted. */
	bool is_open = !lane->busy && open_ring(lane);
	ht_unlock(&ht_process.lock);
	if (is_open) {
		for (struct ht_lane *level = lane->nested; level; level = level->nested)
			level->entered_at = 0;
		ht_self.random = 0;
		ht_self.bytes_until_sample = 0;
		announce(lane, HT_NOTE_THREAD_START);
		ht_thread_stack_repeat();
	} else if (ht_session_is_connected()) {
		ht_count_lost_event();
	}
	ht_restore_signals(signals);
	return is_open;
}

void ht_lane_end_thread(void)
{
	ht_lock(&ht_process.lock);
	if (ht_self.lane && !ht_self.lane->is_idle)
		make_idle(ht_self.lane);
	ht_unlock(&ht_process.lock);
}

static struct ht_lane *nested_lane(struct ht_lane *outer)
{
	struct ht_lane *lane = outer->nested;
	if (lane && lane->entered_at)
		return lane;

	ht_lock(&ht_process.lock);
	if (!outer->nested)
		outer->nested = create_lane();
	lane = outer->nested;
	bool is_open = lane && open_ring(lane);
	ht_unlock(&ht_process.lock);
	if (!is_open)
		return NULL;
	ht_stack_set_home(&lane->stack, outer->stack.home_low, outer->stack.home_size);
	announce(lane, HT_NOTE_THREAD_NESTED);
	lane->entered_at = UINTPTR_MAX;
	return lane;
}

static struct ht_lane *free_nested_lane(uintptr_t stack_address)
{
	struct ht_lane *lane = ht_self.lane;
	for (int level = 0; lane && lane->busy; level++) {
		/*
		 * So many busy lanes mean that handlers jumped out of them. The last is abandoned
		 * for sure unless we are deeper in the stack than its user was.
		 */
		if (level == MAX_NESTING) {
			if (stack_address < lane->entered_at &&
			    lane->entered_at - stack_address > SMALLEST_SIGNAL_FRAME)
				return NULL;
			rewind_to_head(lane);
			break;
		}
		lane = nested_lane(lane);
	}
	return lane;
}

HT_COLD struct ht_lane *ht_lane_enter_slow(void)
{
	if (!ht_session_is_running())
		return NULL;
	ht_signal_mask signals = ht_block_signals();
	if (!ht_self.lane)
		ht_threads_adopt();

	uintptr_t here = (uintptr_t)__builtin_frame_address(0);
	struct ht_lane *lane = free_nested_lane(here);
	if (lane) {
		lane->busy = true;
		lane->entered_at = here;
	} else if (ht_session_is_connected()) { /* It may just have been detached. */
		ht_count_lost_event();
	}
	ht_restore_signals(signals);
	return lane;
}

/* Moves the cursor and the limit so that `words` fit, if the writer has left room for them. */
static bool try_reserve(struct ht_lane *lane, size_t words, size_t *used)
{
	struct ht_ring *ring = lane->ring;
	size_t size = ht_ring_words(lane->ring_index);
	size_t head = (size_t)(lane->cursor - ring->words);
	/* Acquire, matched by the writer's store: it has finished with all before the tail. */
	size_t tail = atomic_load(&ring->tail);
	*used = head >= tail ? head - tail : head + size - tail;

	/* One word always stays free: for the wrap mark, and so that full differs from empty. */
	if (head >= tail && head + words >= size) {
		if (tail <= words)
			return false;
		*lane->cursor = HT_EVENT_WRAP;
		lane->cursor = ring->words;
		head = 0;
	}
	size_t room = (head >= tail ? size : tail) - 1 - head;
	if (room < words)
		return false;
	/* Coming back after an eighth of the ring is what wakes the writer in time. */
	size_t stride = words + size / 8;
	lane->limit = lane->cursor + (room < stride ? room : stride);
	return true;
}

/* The writer wakes threads in turns. Giving up on ours bounds how long the program can stall. */
static void await_turn(struct ht_ring *ring)
{
	for (int waited_ms = 0;
	     waited_ms < LONGEST_WAIT_MS && ring->waiting && ht_writer_is_alive();
	     waited_ms += CHECK_WRITER_MS)
		ht_futex_wait(&ring->waiting, 1, CHECK_WRITER_MS);
}

HT_COLD bool ht_lane_reserve_slow(struct ht_lane *lane, size_t words)
{
	for (bool will_sleep = false;; will_sleep = true) {
		if (lane->session != ht_session_number() || !ht_session_check_writer())
			return false;
		if (will_sleep)
			atomic_store(&lane->ring->waiting, 1);
		size_t used;
		bool fits = try_reserve(lane, words, &used);
		if (used > ht_ring_words(lane->ring_index) / 8)
			ht_wake_writer();
		if (fits)
			return true;
		if (will_sleep)
			await_turn(lane->ring);
	}
}

void ht_lanes_forget_stacks(void)
{
	for (struct ht_lane *lane = all_lanes; lane; lane = lane->next)
		atomic_store_explicit(&lane->stack.fast_size, 0, memory_order_relaxed);
}

void ht_lanes_retire(void)
{
	for (struct ht_lane *lane = all_lanes; lane; lane = lane->next)
		if (lane->ring)
			ht_map_at(lane->ring, ht_ring_bytes(lane->ring_index),
				  MAP_FIXED | MAP_NORESERVE, -1);
}

void ht_lanes_reset_in_child(bool may_be_interrupted)
{
	/* A busy lane of ours belongs to a record that resumes when a signal handler returns. */
	for (struct ht_lane *lane = ht_self.lane; may_be_interrupted && lane && lane->busy;
	     lane = lane->nested) {
		ht_map_at(lane->ring, ht_ring_bytes(lane->ring_index), MAP_FIXED, -1);
		lane->owner_tid = -1;
	}

	struct ht_lane *lane = all_lanes;
	all_lanes = idle_lanes = sweep_position = NULL;
	for (struct ht_lane *next; lane; lane = next) {
		next = lane->next;
		/* Ours may be in a register of the interrupted code, busy or not. */
		if (lane == ht_self.lane && !lane->busy)
			lane->cursor = lane->limit = NULL;
		else if (lane->owner_tid != -1)
			ht_unmap(lane, sizeof(*lane));
	}
	last_thread_id = HT_MAIN_THREAD;
	ht_self.lane = NULL;
}
