#include "preload/shim/record/thread_stacks.h"

#include <sys/param.h>
#include <sys/resource.h>

#include "common/proc/pagemap.h"
#include "preload/shim/record/buffer.h"

enum {
	/* A little more than glibc leaves resident on x86-64 in a stack that it keeps for reuse. */
	LEFTOVER_BYTES = 32 << 10,
	START_BYTES = 16 << 10, /* Our own calls at a thread's start go less deep than this. */
	PAGES_PER_CALL = 1024
};

static HT_THREAD_LOCAL uint8_t own_origin; /* An ht_stack_origin. */

bool ht_thread_stack_is_supplied(const pthread_attr_t *attributes)
{
	/*
	 * glibc stores the stack's top, which is null if only a size was set, and subtracts the
	 * size.
	 */
	void *low;
	size_t size;
	return attributes && pthread_attr_getstack(attributes, &low, &size) == 0 &&
	       (uintptr_t)low + size != 0;
}

/* The address of the lowest resident page in the range, `high` if none is, or 0 if unknown. */
static uintptr_t lowest_resident(uintptr_t low, uintptr_t high)
{
	if (ht_may_be_sandboxed || !ht_control->pages.allows_mincore)
		return 0;
	uintptr_t page = (uintptr_t)getpagesize();
	uint64_t states[PAGES_PER_CALL / 8];
	const uint8_t *bytes = (const uint8_t *)states;
	for (uintptr_t at = low & -page; at < high; at += PAGES_PER_CALL * page) {
		size_t count = (high - at + page - 1) / page;
		count = count < PAGES_PER_CALL ? count : PAGES_PER_CALL;
		states[(count - 1) / 8] = 0;
		if (ht_syscall(SYS_mincore, at, count * page, states) != 0)
			return 0;
		size_t i = 0;
		while (i < count && !states[i / 8])
			i += 8;
		for (; i < count; i++)
			if (bytes[i] & 1)
				return at + i * page > low ? at + i * page : low;
	}
	return high;
}

/* A huge page is resident as a whole, so find the first of its pages that is not all zeros. */
static uintptr_t skip_unwritten(uintptr_t lowest, uintptr_t high)
{
	uintptr_t page = (uintptr_t)getpagesize(), huge_page = (uintptr_t)ht_huge_page_bytes(page);
	uintptr_t end = lowest + huge_page;
	if (lowest % huge_page || end > high)
		return lowest;
	for (uintptr_t at = lowest; at < end && ht_is_readable(at); at += page)
		for (const uintptr_t *word = (const uintptr_t *)at;
		     word < (const uintptr_t *)(at + page); word++)
			if (*word)
				return at;
	return lowest;
}

/* This is a part of announcing a thread, so it must not do that itself as ht_record_note() does. */
static void announce(struct ht_stack_bounds bounds, uint64_t used)
{
	struct ht_stack_note note = { ht_self.id, own_origin, bounds.low, bounds.size, used };
	struct ht_buffer *buffer = ht_self.buffer;
	struct ht_buffer_user user;
	if (!buffer ||
	    (!ht_buffer_try_enter(buffer, &user) && !(buffer = ht_buffer_enter_any(&user))))
		return;
	ht_buffer_write_note(buffer, HT_NOTE_THREAD_STACK, &note, sizeof(note), NULL);
	ht_buffer_leave(buffer);
}

void ht_thread_stack_begin_main(void)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_STACK, &limit);
	own_origin = HT_STACK_OF_PROCESS;
	announce(
		(struct ht_stack_bounds){ 0, limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur },
		0);
}

void ht_thread_stack_begin(struct ht_stack_bounds bounds, bool is_supplied)
{
	if (!bounds.size)
		return;
	/* Deep pages are resident already after mlockall, with huge pages, or after a fork. */
	uintptr_t depth = MAX(LEFTOVER_BYTES, START_BYTES + (uintptr_t)getpagesize());
	uintptr_t probe = (uintptr_t)__builtin_frame_address(0) - depth;
	bool is_touched =
		probe - bounds.low < bounds.size && lowest_resident(probe, probe + 1) == probe;
	own_origin = is_supplied  ? HT_STACK_SUPPLIED
		     : is_touched ? HT_STACK_TOUCHED
				  : HT_STACK_FRESH;
	announce(bounds, 0);
}

void ht_thread_stack_repeat(void)
{
	if (own_origin == HT_STACK_OF_PROCESS)
		ht_thread_stack_begin_main();
	else if (own_origin != HT_STACK_UNKNOWN)
		announce(ht_own_stack_bounds(), 0);
}

/* glibc discards the pages once the thread has ended, so the writer would come too late. */
void ht_thread_stack_end(void)
{
	struct ht_stack_bounds bounds = ht_own_stack_bounds();
	if (own_origin == HT_STACK_UNKNOWN || own_origin == HT_STACK_OF_PROCESS || !bounds.size)
		return;
	uintptr_t high = bounds.low + bounds.size, lowest = lowest_resident(bounds.low, high);
	if (lowest && lowest != high) {
		announce(bounds, high - skip_unwritten(lowest, high));
	} else {
		announce(bounds, HT_STACK_UNMEASURED);
		ht_ask_writer(&ht_control->pages.reading);
	}
}
