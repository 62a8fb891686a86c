#include "preload/shim/allocators/jemalloc_bypass.h"

#if HT_HAS_FAST_WALK
#include <sys/single_threaded.h>

#include "preload/shim/allocators/jemalloc_frames.h"
#include "preload/shim/base/session.h"

enum {
	OTHER_SLOTS = 3,
	TRIES = 64
};

struct ht_bypasses ht_bypasses;

/*
 * Installs empty hooks in the other three slots, and removes them. If all fit, ours are the only
 * ones. A handle points at its slot's sequence number, which we then watch for anyone who comes
 * later.
 */
static bool watch_next_slot(const struct ht_jemalloc *jemalloc)
{
	void *no_hooks[4] = { 0 };
	const size_t *slots[OTHER_SLOTS];
	size_t count = 0, size = sizeof(*slots);
	while (count < OTHER_SLOTS &&
	       jemalloc->install_hooks(NULL, NULL, 0, (void *)&slots[count], &size,
				       (void *)no_hooks, sizeof(no_hooks)) == 0)
		count++;
	size_t when_taken = count ? *slots[0] : 0;
	for (size_t i = 0; i < count; i++)
		jemalloc->remove_hooks(NULL, NULL, 0, NULL, NULL, (void *)&slots[i], size);
	if (count != OTHER_SLOTS)
		return false;
	ht_bypasses.next_slot = slots[0];
	ht_bypasses.next_slot_when_vacant = *slots[0];
	return *slots[0] == when_taken + 2;
}

static struct ht_bypass bypass_to(uintptr_t destination, uintptr_t thunk_place)
{
	return (struct ht_bypass){ { .route = (uintptr_t)ht_detour_tap,
				     .thunk_place = thunk_place },
				   destination,
				   TRIES };
}

void ht_bypasses_open(const struct ht_image *image, const struct ht_jemalloc *jemalloc,
		      uintptr_t alloc_destination, uintptr_t release_destination)
{
	if (!watch_next_slot(jemalloc))
		return;
	struct ht_code code = ht_code_of(&image->info);
	ht_bypasses.eh_frame_hdr = code.eh_frame_hdr;
	uintptr_t lowest = code.start;
	ht_bypasses.alloc = bypass_to(alloc_destination, lowest - HT_LARGEST_PAGE);
	ht_bypasses.release =
		bypass_to(release_destination, lowest - (uintptr_t)2 * HT_LARGEST_PAGE);
}

static void close_bypass(struct ht_bypass *bypass)
{
	bypass->tries_left = 0;
	bypass->destination = bypass->detour.original;
	bypass->detour.route = bypass->detour.original;
}

void ht_bypasses_close(void)
{
	close_bypass(&ht_bypasses.alloc);
	close_bypass(&ht_bypasses.release);
}

/*
 * An optimizer may have merged the dispatcher into a function that does real work, or changed its
 * parameters. So the first call that is taken over only passes through, and shows its arguments.
 */
static void check_arguments(struct ht_bypass *bypass, const uintptr_t *passed, size_t count)
{
	struct ht_detour *detour = &bypass->detour;
	bool is_dispatcher = (uint32_t)detour->arguments[0] == passed[0];
	for (size_t i = 1; i < count; i++)
		is_dispatcher &= detour->arguments[i] == passed[i];
	detour->route = is_dispatcher ? bypass->destination : detour->original;
}

static void take_call(struct ht_bypass *bypass, struct ht_dispatch dispatch)
{
	struct ht_detour *detour = &bypass->detour;
	if (!__libc_single_threaded || ht_may_be_sandboxed || !ht_is_traced_process() ||
	    dispatch.callee != dispatch.function ||
	    (detour->original && detour->original != dispatch.function))
		return;
	detour->original = dispatch.function;
	if (!ht_detour_take_call(detour, dispatch.return_address))
		bypass->tries_left = 0;
}

HT_COLD void ht_bypass_learn(struct ht_bypass *bypass, ht_caller caller, const uintptr_t *passed,
			     size_t count)
{
	if (ht_self.in_shim || !ht_is_traced())
		return;
	ht_signal_mask signals = ht_block_signals();
	bypass->tries_left--;
	struct ht_dispatch dispatch;
	if (ht_jemalloc_dispatch(caller, (const uintptr_t *)passed[count - 1],
				 ht_bypasses.eh_frame_hdr, &dispatch)) {
		if (dispatch.callee != bypass->detour.thunk)
			take_call(bypass, dispatch);
		else if (bypass->detour.route == (uintptr_t)ht_detour_tap)
			check_arguments(bypass, passed, count);
	}
	if (bypass->tries_left <= 0 && bypass->detour.route == (uintptr_t)ht_detour_tap)
		close_bypass(bypass);
	ht_restore_signals(signals);
}
#endif
