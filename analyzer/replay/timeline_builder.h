/*
 * Fills a timeline while the length of the run is still unknown. It keeps one point for each stride
 * of time. When there are too many, it doubles the stride and joins neighbours. Moments have a
 * second stride, of events, so that a short busy period in a long run still gets its share of them.
 */
#pragma once

#include "analyzer/profile/profile.h"

enum {
	HT_STACKS_PER_FLAG = 4
};

/* Flags the stacks that have changed since the last moment, so that it need not look at all. */
struct ht_touched_stacks {
	bool *items;
	size_t count;
	size_t capacity;
};

static inline void ht_touched_stacks_cover(struct ht_touched_stacks *touched, uint32_t stack)
{
	while (touched->count <= stack / HT_STACKS_PER_FLAG)
		ht_push(touched, false);
}

/* The stack must have been covered. */
static inline void ht_touched_stacks_add(struct ht_touched_stacks *touched, uint32_t stack)
{
	touched->items[stack / HT_STACKS_PER_FLAG] = true;
}

struct __attribute__((packed, aligned(4))) ht_stack_at_moment {
	int64_t live;
	uint32_t calls; /* The low bits. */
};

/* Set the first five and zero the rest. */
struct ht_timeline_builder {
	struct ht_timeline *timeline;
	const struct ht_stacks *stacks;
	struct ht_touched_stacks *touched;
	size_t most_points;
	size_t most_moments; /* 0, or at least 4. */

	int64_t point_stride_ms;
	int64_t moment_stride_ms;
	int64_t moment_stride_events;
	HT_ARRAY(struct ht_stack_at_moment) at_last_moment; /* For each stack. */
};

void ht_timeline_add_point(struct ht_timeline_builder *builder, struct ht_point point);
/* Takes the moment, which has no changes yet, if one is due or is_last. */
void ht_timeline_offer_moment(struct ht_timeline_builder *builder, struct ht_moment moment,
			      bool is_last);
void ht_timeline_builder_deinit(struct ht_timeline_builder *builder);
