#include "preload/writer/matching.h"

#include <sys/param.h>

#include "preload/writer/base/tables.h"

enum {
	PICKED_AT_ONCE = 256
};

static bool has_address(struct ht_ordered_event event)
{
	return event.kind >= HT_EVENT_ALLOC && event.kind <= HT_EVENT_RESIZE_INTENT;
}

/* Whose an event is cannot be predicted, so this has no branch. Returns how many it has picked. */
static size_t pick(const struct ht_ordered_event *events, size_t count, size_t matcher, size_t mask,
		   uint16_t *picked)
{
	size_t found = 0;
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(events + i + PICKED_AT_ONCE);
		picked[found] = (uint16_t)i;
		found += ((events[i].shard_key & mask) == matcher) & has_address(events[i]);
	}
	return found;
}

static inline struct ht_live_block take(struct ht_live_blocks *live, uint64_t address)
{
	struct ht_live_block block = ht_live_blocks_take(live, address);
	return ht_likely(block.info) ? block : ht_live_blocks_take_covered(live, address);
}

void ht_match_window(struct ht_matches *matches, size_t matcher,
		     const struct ht_event_window *window, struct ht_live_blocks *live,
		     const uint32_t *births)
{
	struct ht_match_list *list = &matches->lists[matcher];
	if (!list->blocks)
		list->blocks = ht_allocate_table((window->capacity + HT_LOOKAHEAD + 1) *
						 sizeof(*list->blocks));
	struct ht_live_block *next = list->blocks;
	list->end = window->size;
	for (size_t first = 0; first < window->size; first += PICKED_AT_ONCE) {
		const struct ht_ordered_event *events = window->slots + first;
		uint16_t picked[PICKED_AT_ONCE];
		size_t count = pick(events, MIN(window->size - first, PICKED_AT_ONCE), matcher,
				    matches->matcher_count - 1, picked);
		for (size_t i = 0; i < count; i++)
			__builtin_prefetch(ht_recent_slot(live, events[picked[i]].word), 1);
		for (size_t i = 0; i < count; i++) {
			struct ht_ordered_event event = events[picked[i]];
			if (event.kind != HT_EVENT_ALLOC && event.kind != HT_EVENT_RESIZED) {
				*next++ = take(live, event.word);
			} else if (!ht_live_blocks_try_add(
					   live, (struct ht_recent_block){ event.word, event.index,
									   births[event.ring] })) {
				list->end = first + picked[i];
				return;
			}
		}
	}
}

bool ht_matches_are_complete(const struct ht_matches *matches, size_t size)
{
	for (size_t i = 0; i < matches->matcher_count; i++)
		if (matches->lists[i].end != size)
			return false;
	return true;
}
