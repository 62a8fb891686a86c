#include "preload/shim/pages/thread_stacks.h"

#include <sys/resource.h>

#include "preload/shim/lane.h"
#include "preload/shim/record.h"

enum {
	/* What glibc leaves resident in a stack that it keeps for reuse, and a little more. */
	LEFTOVER_BYTES = 32 << 10,
	PAGES_PER_CALL = 1024,
	HUGE_PAGE_BYTES = 2 << 20
};

static _Thread_local uint8_t own_origin __attribute__((tls_model("initial-exec")));

bool ht_thread_stack_is_supplied(const pthread_attr_t *attributes)
{
	/* glibc keeps the top, which is null if only a size was set. */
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

/* A huge page is resident as a whole, but a thread leaves a return address wherever it has been. */
static uintptr_t skip_unwritten(uintptr_t lowest, uintptr_t high)
{
	uintptr_t page = (uintptr_t)getpagesize(), end = lowest + HUGE_PAGE_BYTES;
	if (lowest % HUGE_PAGE_BYTES || end > high)
		return lowest;
	for (uintptr_t at = lowest; at < end && ht_is_readable(at); at += page)
		for (const uintptr_t *word = (const uintptr_t *)at;
		     word < (const uintptr_t *)(at + page); word++)
			if (*word)
				return at;
	return lowest;
}

/* Written to the lane directly, because the session may still be starting. */
static void announce(struct ht_stack_bounds bounds, uint64_t used)
{
	struct ht_stack_note note = { ht_self.id, own_origin, bounds.low, bounds.size, used };
	struct ht_lane *lane = ht_self.lane ? ht_lane_enter() : NULL;
	if (!lane)
		return;
	ht_lane_write_note(lane, HT_NOTE_THREAD_STACK, &note, sizeof(note), NULL);
	ht_lane_leave(lane);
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
	/* As after mlockall, with huge pages, or on a stack that was left by a fork. */
	uintptr_t probe = (uintptr_t)__builtin_frame_address(0) - LEFTOVER_BYTES;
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
		announce(ht_threads_own_stack(), 0);
}

/* glibc discards the pages once the thread has ended, so the writer would come too late. */
void ht_thread_stack_end(void)
{
	struct ht_stack_bounds bounds = ht_threads_own_stack();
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
