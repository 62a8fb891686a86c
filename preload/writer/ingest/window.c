#include "preload/writer/ingest/window.h"

#include "preload/writer/base/failure.h"
#include "preload/writer/base/tables.h"

enum {
	CLEARED_AT_ONCE = 16,
	PREFETCH_REQUESTS = 8
};

void ht_window_init(struct ht_event_window *window, size_t capacity, size_t share_count)
{
	*window = (struct ht_event_window){
		.slots = ht_allocate_table((capacity + CLEARED_AT_ONCE + HT_LOOKAHEAD) *
					   sizeof(*window->slots)),
		.capacity = capacity,
		.shares = ht_allocate_table(share_count * sizeof(*window->shares)),
		.share_count = share_count,
	};
}

static void resolve_share(const struct ht_window_share *share, struct ht_info_table *infos)
{
	const struct ht_stack_request *requests = share->requests.items;
	const uint64_t *frames = share->frames.items;
	for (size_t i = 0, count = share->requests.count; i < count; i++) {
		const struct ht_stack_request *request = &requests[i];
		if (i + PREFETCH_REQUESTS < count)
			__builtin_prefetch(
				ht_info_cache_slot(infos, request[PREFETCH_REQUESTS].key), 1);
		ht_stack_path_update(request->path, request->kept, frames, request->added);
		frames += request->added;
		/* An earlier request may have put it in the cache by now. */
		uint32_t index = request->is_note
					 ? ht_stack_tree_resolve(&infos->stacks, request->path)
					 : ht_infos_find_cached(infos, request->key);
		if (!index && !request->is_note)
			index = ht_infos_find(infos, request->path, request->size, request->key);
		request->event->index = index;
	}
}

/* Two events with one stamp would leave a mixture in their slot, which must not be used. */
static void check_stamps_differ(const struct ht_event_window *window)
{
	size_t taken = 0, found = window->late.count;
	for (size_t i = 0; i < window->share_count; i++)
		taken += window->shares[i].events_taken;
#pragma GCC unroll 8
	for (size_t i = 0; i < window->size; i++)
		found += window->slots[i].kind != HT_EVENT_NONE;
	if (found != taken)
		ht_fail_for_damage();
}

void ht_window_resolve(struct ht_event_window *window, struct ht_info_table *infos)
{
	check_stamps_differ(window);
	for (size_t i = 0; i < window->share_count; i++)
		resolve_share(&window->shares[i], infos);
	struct ht_stack_definitions empty = window->definitions;
	window->definitions = infos->stacks.unprinted;
	infos->stacks.unprinted = empty;
}

bool ht_window_is_irregular(const struct ht_event_window *window)
{
	bool is_irregular = window->late.count != 0;
	for (size_t i = 0; i < window->share_count; i++)
		is_irregular |= window->shares[i].is_irregular;
	return is_irregular;
}

void ht_window_clear(struct ht_event_window *window)
{
	struct ht_ordered_event *slots = window->slots;
	for (size_t group = 0, size = window->size; group < size; group += CLEARED_AT_ONCE) {
#pragma GCC unroll 16
		for (size_t i = 0; i < CLEARED_AT_ONCE; i++)
			slots[group + i].kind = HT_EVENT_NONE;
	}
	window->size = window->late.count = 0;
	for (size_t i = 0; i < window->share_count; i++) {
		struct ht_window_share *share = &window->shares[i];
		share->requests.count = share->frames.count = share->events_taken = 0;
		share->is_irregular = false;
	}
}
