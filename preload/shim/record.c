#include "preload/shim/record.h"

#include <string.h>
#include <sys/single_threaded.h>

#include "preload/shim/lane.h"
#include "preload/shim/session.h"

#if HT_HAS_FAST_WALK
#include "preload/shim/x86_64/walk.h"
#endif

enum {
	ALLOC_WORDS = 3,
	WORD_WORDS = 2
};

static void copy_new_frames(uint64_t *to, struct ht_stack *stack, uint32_t kept, uint32_t added)
{
	const struct ht_frame *frames = ht_stack_frames(stack) + kept + 1;
	for (uint32_t i = 0; i < added; i++)
		to[i] = frames[i].ip;
}

static __attribute__((noinline)) void record_any_alloc(enum ht_event_kind kind, uintptr_t block,
						       size_t size, ht_caller caller)
{
	struct ht_lane *lane = ht_lane_enter();
	if (!lane)
		return;
	uint32_t kept = ht_stack_capture(&lane->stack, caller);
	uint32_t added = lane->stack.depth - kept;
	if (ht_lane_reserve(lane, ALLOC_WORDS + added)) {
		lane->cursor[1] = block;
		lane->cursor[2] = size;
		copy_new_frames(lane->cursor + ALLOC_WORDS, &lane->stack, kept, added);
		ht_lane_publish(lane, ht_header(kind, kept, added), ALLOC_WORDS + added);
	}
	ht_lane_leave(lane);
}

/* The usual case, with no call in it to spill registers for. Changes nothing if it fails. */
static HT_INLINE bool record_usual_alloc(struct ht_lane *lane, enum ht_event_kind kind,
					 uintptr_t block, size_t size, ht_caller caller)
{
#if HT_HAS_FAST_WALK
	struct ht_walk walk;
	uintptr_t home_size = atomic_load_explicit(&lane->stack.fast_size, memory_order_relaxed);
	if (!ht_walk_to_known_frame(&lane->stack, caller, home_size, &walk) ||
	    ht_unlikely(!ht_lane_has_room(lane, ALLOC_WORDS + walk.added)))
		return false;
	lane->cursor[1] = block;
	lane->cursor[2] = size;
	ht_push_steps(&lane->stack, walk, lane->cursor + ALLOC_WORDS);
	ht_lane_publish(lane, ht_header(kind, walk.kept, walk.added), ALLOC_WORDS + walk.added);
	return true;
#else
	(void)lane, (void)kind, (void)block, (void)size, (void)caller;
	return false;
#endif
}

void ht_record_alloc(enum ht_event_kind kind, uintptr_t block, size_t size, ht_caller caller)
{
	struct ht_lane *lane = ht_self.lane;
	if (ht_likely(ht_lane_try_enter(lane))) {
		bool is_recorded = record_usual_alloc(lane, kind, block, size, caller);
		ht_lane_leave(lane);
		if (ht_likely(is_recorded))
			return;
	}
	record_any_alloc(kind, block, size, caller);
}

static HT_INLINE void publish_word(struct ht_lane *lane, enum ht_event_kind kind, uintptr_t word)
{
	lane->cursor[1] = word;
	ht_lane_publish(lane, kind, WORD_WORDS);
}

static __attribute__((noinline)) void record_any_word(enum ht_event_kind kind, uintptr_t word)
{
	struct ht_lane *lane = ht_lane_enter();
	if (!lane)
		return;
	if (ht_lane_reserve(lane, WORD_WORDS))
		publish_word(lane, kind, word);
	ht_lane_leave(lane);
}

void ht_record_word(enum ht_event_kind kind, uintptr_t word)
{
	struct ht_lane *lane = ht_self.lane;
	if (ht_likely(ht_lane_try_enter(lane))) {
		if (ht_likely(ht_lane_has_room(lane, WORD_WORDS))) {
			publish_word(lane, kind, word);
			ht_lane_leave(lane);
			return;
		}
		ht_lane_leave(lane);
	}
	record_any_word(kind, word);
}

void ht_lane_write_note(struct ht_lane *lane, enum ht_note_kind kind, const void *payload,
			size_t size, const ht_caller *caller)
{
	struct ht_note_header note = { kind, size < HT_MAX_NOTE ? (uint32_t)size : HT_MAX_NOTE };
	uint32_t kept = caller ? ht_stack_capture(&lane->stack, *caller) : 0;
	uint32_t added = caller ? lane->stack.depth - kept : 0;
	size_t words = 2 + (note.size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
	if (!ht_lane_reserve(lane, words + added))
		return;
	memcpy(lane->cursor + 1, &note, sizeof(note));
	memcpy(lane->cursor + 2, payload, note.size);
	copy_new_frames(lane->cursor + words, &lane->stack, kept, added);
	ht_lane_publish(lane, ht_header(caller ? HT_EVENT_STACK_NOTE : HT_EVENT_NOTE, kept, added),
			words + added);
}

void ht_record_note(enum ht_note_kind kind, const void *payload, size_t size,
		    const ht_caller *caller)
{
	struct ht_lane *lane = ht_session_is_running() && ht_lane_rejoin() ? ht_lane_enter() : NULL;
	if (!lane)
		return;
	ht_lane_write_note(lane, kind, payload, size, caller);
	ht_lane_leave(lane);
}

void ht_record_text(enum ht_note_kind kind, const char *text)
{
	ht_record_note(kind, text, strlen(text), NULL);
}

void ht_on_alloc_slow(uintptr_t block, size_t size, ht_caller caller)
{
	bool was_sampling = ht_mode(&ht_process.alloc_mode) == HT_MODE_SAMPLE;
	enum ht_mode mode = ht_session_alloc_mode();
	if (mode == HT_MODE_SAMPLE && !was_sampling && ht_sampling_skips(size))
		return;
	if (mode == HT_MODE_ALL || (mode == HT_MODE_SAMPLE && ht_sampling_take(block, size)))
		ht_record_alloc(HT_EVENT_ALLOC, block, size, caller);
}

void ht_on_release_slow(uintptr_t block)
{
	enum ht_mode mode = ht_session_release_mode();
	bool is_temporary = ht_self.last_sample == block;
	ht_self.last_sample = 0;
	if (mode == HT_MODE_ALL || (mode == HT_MODE_SAMPLE && ht_sampling_forget(block)))
		ht_record_word(is_temporary ? HT_EVENT_RELEASE_TEMPORARY : HT_EVENT_RELEASE, block);
}

struct ht_resize ht_before_resize(const void *block)
{
	struct ht_resize resize = { (uintptr_t)block, HT_RESIZE_UNTRACKED };
	enum ht_mode mode = ht_mode(&ht_process.release_mode);
	if (ht_unlikely(mode == HT_MODE_UNSETTLED || mode == HT_MODE_HOLD))
		mode = ht_session_release_mode();
	if (!block || mode == HT_MODE_OFF)
		return resize;

	if (mode == HT_MODE_SAMPLE) {
		if (!ht_may_be_sampled(resize.old) || !ht_sampling_forget(resize.old))
			return resize;
		resize.state = HT_RESIZE_SAMPLED;
	} else {
		resize.state = __libc_single_threaded ? HT_RESIZE_ALONE : HT_RESIZE_ANNOUNCED;
	}
	if (resize.state != HT_RESIZE_ALONE)
		ht_record_word(HT_EVENT_RESIZE_INTENT, resize.old);
	return resize;
}

void ht_after_resize(struct ht_resize resize, const void *resized, size_t size, ht_caller caller)
{
	bool is_gone = resized || !size;
	if (resize.state == HT_RESIZE_ANNOUNCED && resized &&
	    ht_mode(&ht_process.alloc_mode) == HT_MODE_ALL) {
		ht_record_alloc(HT_EVENT_RESIZED, (uintptr_t)resized, size, caller);
		return;
	}
	if (resize.state == HT_RESIZE_ALONE && is_gone)
		ht_on_release((const void *)resize.old);
	if (resize.state >= HT_RESIZE_ANNOUNCED && ht_session_is_running()) {
		bool is_temporary =
			resize.state == HT_RESIZE_SAMPLED && ht_self.last_sample == resize.old;
		ht_record_word(HT_EVENT_RESIZE_OUTCOME, !is_gone       ? HT_BLOCK_STAYS
							: is_temporary ? HT_BLOCK_WAS_TEMPORARY
								       : HT_BLOCK_IS_GONE);
		if (resize.state == HT_RESIZE_SAMPLED && !is_gone)
			ht_sampling_remember(resize.old);
	}
	ht_on_alloc(resized, size, caller);
}
