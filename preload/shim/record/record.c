#include "preload/shim/record/record.h"

#include "preload/shim/record/capture.h"
#include "preload/shim/record/notes.h"
#include "preload/shim/record/threads.h"

#if HT_HAS_FAST_WALK
#include "preload/shim/unwind/fast/walk.h"
#endif

/* A hardened build would add a stack check to these, only because of their ht_buffer_user. */
#if __has_attribute(no_stack_protector)
#define UNPROTECTED __attribute__((no_stack_protector))
#else
#define UNPROTECTED
#endif

enum {
	ALLOC_WORDS = 3,
	SHORT_EVENT_WORDS = 2,
	RECHECK_FINISHING_MS = 50
};

/* Returns where the added frames go. */
static HT_INLINE uint64_t *begin_alloc(struct ht_buffer *buffer, enum ht_event_kind kind,
				       uintptr_t block, size_t size, size_t kept, size_t added)
{
	uint64_t *event =
		ht_buffer_begin_event(buffer, ht_header(kind, kept, added), ALLOC_WORDS + added);
	event[1] = block;
	event[2] = size;
	return event + ALLOC_WORDS;
}

static __attribute__((noinline)) void record_any_alloc(enum ht_event_kind kind, uintptr_t block,
						       size_t size, ht_caller caller)
{
	struct ht_buffer_user user;
	struct ht_buffer *buffer = ht_threads_enter_buffer(&user);
	if (!buffer)
		return;
	ht_buffer_settle_ring(buffer);
	uint32_t kept = ht_capture_stack(&buffer->stack, caller);
	uint32_t added = buffer->stack.depth - kept;
	if (ht_buffer_reserve(buffer, ALLOC_WORDS + added)) {
		ht_buffer_copy_frames(buffer, begin_alloc(buffer, kind, block, size, kept, added),
				      kept);
		ht_ring_publish(&buffer->producer);
	}
	ht_buffer_leave(buffer);
}

/* The usual case, all inline. If it fails, neither the ring nor the cached stack has changed. */
static HT_INLINE bool record_usual_alloc(struct ht_buffer *buffer, enum ht_event_kind kind,
					 uintptr_t block, size_t size, ht_caller caller)
{
#if HT_HAS_FAST_WALK
	struct ht_walk walk;
	uintptr_t fast_size = atomic_load_explicit(&buffer->stack.fast_size, memory_order_relaxed);
	if (!ht_walk_to_known_frame(&buffer->stack, caller, fast_size, &walk) ||
	    ht_unlikely(!ht_ring_has_room(&buffer->producer, ALLOC_WORDS + walk.added)))
		return false;
	ht_push_steps(&buffer->stack, walk,
		      begin_alloc(buffer, kind, block, size, walk.kept, walk.added));
	ht_ring_publish(&buffer->producer);
	return true;
#else
	(void)buffer, (void)kind, (void)block, (void)size, (void)caller;
	return false;
#endif
}

/* The user's scope ends before the last call, so that this can be a tail call. */
UNPROTECTED void ht_record_alloc(enum ht_event_kind kind, uintptr_t block, size_t size,
				 ht_caller caller)
{
	struct ht_buffer *buffer = ht_self.buffer;
	{
		struct ht_buffer_user user;
		if (ht_likely(ht_buffer_try_enter(buffer, &user))) {
			bool is_recorded = record_usual_alloc(buffer, kind, block, size, caller);
			ht_buffer_leave(buffer);
			if (ht_likely(is_recorded))
				return;
		}
	}
	record_any_alloc(kind, block, size, caller);
}

static HT_INLINE void publish_word(struct ht_buffer *buffer, enum ht_event_kind kind,
				   uintptr_t word)
{
	ht_buffer_begin_event(buffer, kind, SHORT_EVENT_WORDS)[1] = word;
	ht_ring_publish(&buffer->producer);
}

static __attribute__((noinline)) void record_any_word(enum ht_event_kind kind, uintptr_t word)
{
	struct ht_buffer_user user;
	struct ht_buffer *buffer = ht_threads_enter_buffer(&user);
	if (!buffer)
		return;
	ht_buffer_settle_ring(buffer);
	if (ht_buffer_reserve(buffer, SHORT_EVENT_WORDS))
		publish_word(buffer, kind, word);
	ht_buffer_leave(buffer);
}

UNPROTECTED void ht_record_word(enum ht_event_kind kind, uintptr_t word)
{
	struct ht_buffer *buffer = ht_self.buffer;
	{
		struct ht_buffer_user user;
		if (ht_likely(ht_buffer_try_enter(buffer, &user))) {
			if (ht_likely(ht_ring_has_room(&buffer->producer, SHORT_EVENT_WORDS))) {
				publish_word(buffer, kind, word);
				ht_buffer_leave(buffer);
				return;
			}
			ht_buffer_leave(buffer);
		}
	}
	record_any_word(kind, word);
}

/* Returns whether the calling thread can record. While the process exits, it waits here. */
static bool prepare_slow_call(void)
{
	ht_ensure_initialized();
	for (uint32_t count; !ht_self.exiting_process && (count = ht_session.finishing);)
		ht_futex_wait(&ht_session.finishing, count, RECHECK_FINISHING_MS);
	return ht_session_is_connected() && ht_threads_rejoin();
}

static enum ht_mode ask_alloc_mode(void)
{
	return prepare_slow_call() ? ht_session_alloc_mode() : HT_MODE_OFF;
}

static enum ht_mode ask_release_mode(void)
{
	return prepare_slow_call() ? ht_session_release_mode() : HT_MODE_OFF;
}

/* Call after asking for the mode. A zoom ends without a word to us if its launcher is killed. */
static bool is_zoomed(void)
{
	int32_t writer = ht_session.zoom_writer;
	if (ht_likely(!writer) || !ht_session_is_connected())
		return false;
	if (writer == ht_control->zoom.writer_pid)
		return true;
	if (atomic_compare_exchange_strong(&ht_session.zoom_writer, &writer, 0))
		ht_session_publish_modes();
	return false;
}

static void record_for_zoom(enum ht_event_kind kind, uintptr_t word, size_t size,
			    const ht_caller *caller)
{
	struct ht_zoom_note note = { kind, word, size };
	ht_record_note(HT_NOTE_ZOOM, &note, sizeof(note), caller);
}

void ht_drop_stale_sample(uintptr_t block)
{
	if (!block || !ht_sample_set_remove(block))
		return;
	ht_record_word(HT_EVENT_RESIZE_INTENT, block);
	ht_record_word(HT_EVENT_RESIZE_OUTCOME, HT_BLOCK_WAS_MISSED);
}

/* zoomed_kind is that of the event which a zoom gets. */
static void record_asked_alloc(enum ht_event_kind zoomed_kind, uintptr_t block, size_t size,
			       ht_caller caller)
{
	enum ht_mode mode = ask_alloc_mode();
	if (mode != HT_MODE_OFF && is_zoomed())
		record_for_zoom(zoomed_kind, block, size, &caller);
	else if (zoomed_kind == HT_EVENT_RESIZED)
		record_for_zoom(HT_EVENT_RESIZE_OUTCOME, HT_BLOCK_IS_GONE, 0, NULL);
	if (mode == HT_MODE_SAMPLE)
		ht_checked_against_samples((const void *)block);
	if (mode == HT_MODE_ALL ||
	    (mode == HT_MODE_SAMPLE && !ht_sampling_skips(size) && ht_sampling_take(block, size)))
		ht_record_alloc(HT_EVENT_ALLOC, block, size, caller);
}

void ht_on_alloc_slow(uintptr_t block, size_t size, ht_caller caller)
{
	if (ht_mode(&ht_process.alloc_mode) != HT_MODE_SAMPLE) {
		record_asked_alloc(HT_EVENT_ALLOC, block, size, caller);
		return;
	}
	/* The inline path has counted these bytes already. */
	if (ht_sampling_take((uintptr_t)ht_checked_against_samples((const void *)block), size))
		ht_record_alloc(HT_EVENT_ALLOC, block, size, caller);
}

void ht_on_release_slow(uintptr_t block)
{
	enum ht_mode mode = ht_mode(&ht_process.release_mode);
	if (mode != HT_MODE_SAMPLE)
		mode = ask_release_mode();
	if (is_zoomed())
		record_for_zoom(HT_EVENT_RELEASE, block, 0, NULL);
	bool is_temporary = ht_self.last_sample == block;
	ht_self.last_sample = 0;
	if (mode == HT_MODE_ALL || (mode == HT_MODE_SAMPLE && ht_sample_set_remove(block)))
		ht_record_word(is_temporary ? HT_EVENT_RELEASE_TEMPORARY : HT_EVENT_RELEASE, block);
}

struct ht_resize ht_before_resize(const void *block)
{
	struct ht_resize resize = { (uintptr_t)block, HT_RESIZE_UNTRACKED, false, false };
	enum ht_mode mode = ht_mode(&ht_process.release_mode);
	if (ht_unlikely(mode == HT_MODE_UNINITIALIZED || mode == HT_MODE_ASK)) {
		mode = ask_release_mode();
		resize.is_zoomed = block && is_zoomed();
		if (resize.is_zoomed)
			record_for_zoom(HT_EVENT_RESIZE_INTENT, resize.old, 0, NULL);
	}
	if (!block || mode == HT_MODE_OFF)
		return resize;

	if (mode == HT_MODE_SAMPLE) {
		if (!ht_may_be_sampled(resize.old) || !ht_sample_set_remove(resize.old))
			return resize;
		resize.state = HT_RESIZE_SAMPLED;
		resize.is_temporary = ht_self.last_sample == resize.old;
	} else {
		resize.state = HT_RESIZE_ANNOUNCED;
	}
	ht_record_word(HT_EVENT_RESIZE_INTENT, resize.old);
	return resize;
}

/* A resize must not wait half done, since the scan for leaks could not find its contents. */
static HT_COLD bool is_held_for_exit(void)
{
	return ht_session.finishing && !ht_session.is_attached &&
	       ht_session_alloc_mode() == HT_MODE_ALL;
}

void ht_after_resize(struct ht_resize resize, const void *resized, size_t size, ht_caller caller)
{
	bool is_gone = resized || !size;
	if (resize.state == HT_RESIZE_ANNOUNCED && resized &&
	    (ht_likely(ht_mode(&ht_process.alloc_mode) == HT_MODE_ALL) || is_held_for_exit())) {
		ht_record_alloc(HT_EVENT_RESIZED, (uintptr_t)resized, size, caller);
		return;
	}
	if (resize.state >= HT_RESIZE_ANNOUNCED && ht_is_traced()) {
		ht_record_word(HT_EVENT_RESIZE_OUTCOME, !is_gone ? HT_BLOCK_STAYS
							: resize.is_temporary
								? HT_BLOCK_WAS_TEMPORARY
								: HT_BLOCK_IS_GONE);
		if (resize.state == HT_RESIZE_SAMPLED && !is_gone)
			ht_sample_set_add(resize.old);
	}
	if (ht_unlikely(resize.is_zoomed) && resized) {
		record_asked_alloc(HT_EVENT_RESIZED, (uintptr_t)resized, size, caller);
		return;
	}
	if (ht_unlikely(resize.is_zoomed))
		record_for_zoom(HT_EVENT_RESIZE_OUTCOME,
				is_gone ? HT_BLOCK_IS_GONE : HT_BLOCK_STAYS, 0, NULL);
	ht_on_alloc(resized, size, caller);
}

/* The writer does not check the block of a resize. */
void ht_on_runtime_release(const void *block)
{
	struct ht_resize resize = ht_before_resize(block);
	if (resize.state != HT_RESIZE_UNTRACKED && ht_is_traced())
		ht_record_word(HT_EVENT_RESIZE_OUTCOME, HT_BLOCK_IS_RUNTIMES);
	if (resize.is_zoomed)
		record_for_zoom(HT_EVENT_RESIZE_OUTCOME, HT_BLOCK_IS_RUNTIMES, 0, NULL);
}
