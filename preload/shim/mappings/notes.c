#include "preload/shim/mappings/notes.h"

#include <sys/mman.h>

#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/session.h"
#include "preload/shim/record/notes.h"
#include "preload/shim/transport/channel.h"
#include "preload/shim/unwind/stack_cache.h"

enum {
	LARGE_CALL_BYTES = 4 << 20,
	TURN_PATIENCE_MS = 25
};

static _Atomic uint32_t turn_holder; /* A futex. */
static _Atomic uint32_t turn_waiters;

bool ht_pages_are_recorded(void)
{
	return ht_is_initialized() && ht_session_is_connected() && ht_control->pages.coverage;
}

void ht_pages_on_load(ht_caller caller)
{
	struct ht_page_note note = { .action = HT_PAGES_LOAD };
	if (ht_pages_are_recorded())
		ht_record_note(HT_NOTE_PAGES, &note, sizeof(note), &caller);
}

/*
 * Large calls are made one at a time, so that their notes are in the kernel's order and the peak is
 * the true one. This is not a real lock: a call can block indefinitely (userfaultfd, FUSE), or a
 * signal handler can make another. So a waiter takes over a turn that has lasted too long. The
 * notes' `began` and `ended` keep the ranges right even then.
 */
static void take_turn(uint32_t turn)
{
	for (uint32_t holder = 0; !atomic_compare_exchange_strong(&turn_holder, &holder, turn);) {
		if (!holder)
			continue;
		turn_waiters++;
		ht_futex_wait(&turn_holder, holder, TURN_PATIENCE_MS);
		turn_waiters--;
		if (turn_holder != holder)
			holder = 0;
	}
}

static void end_turn(uint32_t turn)
{
	if (atomic_compare_exchange_strong(&turn_holder, &turn, 0) && turn_waiters)
		ht_futex_wake(&turn_holder);
}

void ht_page_call_begin(struct ht_page_call *call)
{
	call->is_recorded = !ht_self.in_shim && ht_pages_are_recorded();
	if (!call->is_recorded)
		return;
	struct ht_page_note *note = &call->note;
	struct ht_pages_control *pages = &ht_control->pages;
	bool releases = note->action == HT_PAGES_UNMAP || note->action == HT_PAGES_DISCARD;
	/* The resident set may be at its peak, so the writer reads it before much is released. */
	uint64_t threshold = pages->read_before_bytes;
	if (releases && threshold && note->size >= threshold)
		ht_ask_writer(&pages->reading);

	note->began = ++pages->calls_begun;
	/* The writer must learn what is at the old address before another thread can reuse it. */
	if (note->action == HT_PAGES_REMAP) {
		note->action = HT_PAGES_REMAP_INTENT;
		ht_record_note(HT_NOTE_PAGES, note, sizeof(*note), NULL);
		note->action = HT_PAGES_REMAP;
	}
	bool changes_size = note->action != HT_PAGES_PROTECT && note->action != HT_PAGES_DISCARD;
	if (changes_size && note->size >= LARGE_CALL_BYTES) {
		call->turn = (uint32_t)note->began << 1 | 1;
		take_turn(call->turn);
	}
}

static bool may_lose_access(const struct ht_page_note *note)
{
	if (note->action == HT_PAGES_MAP)
		return note->flags & MAP_FIXED;
	return note->action != HT_PAGES_PROTECT || !(note->protection & PROT_READ);
}

void ht_page_call_end(struct ht_page_call *call, bool succeeded, ht_caller caller)
{
	struct ht_page_note *note = &call->note;
	if (may_lose_access(note))
		ht_stacks_forget_pages();
	if (ht_self.in_shim && succeeded && note->action == HT_PAGES_MAP)
		ht_own_memory_add(note->start, note->size);
	/* A signal handler may have forked meanwhile. */
	if (call->is_recorded && ht_pages_are_recorded()) {
		note->ended = ht_control->pages.calls_begun;
		note->caller = ht_caller_ip(caller);
		if (succeeded)
			ht_record_note(HT_NOTE_PAGES, note, sizeof(*note), &caller);
		ht_control->pages.calls_ended++;
	}
	if (call->turn)
		end_turn(call->turn);
}
