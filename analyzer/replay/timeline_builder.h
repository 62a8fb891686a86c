/*
 * Fills a timeline while the length of the run is still unknown. It keeps one point for each stride
 * of time. When there are too many, it doubles the stride and joins neighbours. Moments have a
 * second stride, of events, so that a short busy period in a long run still gets its share of them.
 */
#pragma once

#include "analyzer/profile/profile.h"

enum __attribute__((packed)) ht_touch {
	HT_UNTOUCHED,
	HT_TOUCHED, /* It has no live bytes now. */
	HT_TOUCHED_AND_LIVE
};

/* Flags the stacks that have changed since the last moment, so that it need not look at all. */
struct ht_touched_stacks {
	enum ht_touch *items;
	size_t count;
	size_t capacity;
};

struct ht_stack_at_moment {
	int64_t live;
	int64_t calls;
};

/* Set the first six and zero the rest. */
struct ht_timeline_builder {
	struct ht_timeline *timeline;
	const struct ht_stacks *stacks;
	struct ht_touched_stacks *touched;
	size_t most_points;
	size_t most_moments; /* 0, or at least 4. */

	int64_t point_stride_ms;
	int64_t moment_stride_ms;
	int64_t moment_stride_events;
	/*
	 * For each stack: 0 until it has had something live at a moment, which most never have.
	 * Then an index into at_last_moment plus 1, or, while it has nothing live, its calls plus a
	 * flag.
	 */
	HT_ARRAY(uint32_t) positions;
	HT_ARRAY(struct ht_stack_at_moment) at_last_moment;
	HT_ARRAY(uint32_t) vacant_positions;
	HT_ARRAY(struct ht_change) changes; /* Of the moment that is being taken. */
};

void ht_timeline_add_point(struct ht_timeline_builder *builder, struct ht_point point);
/* Takes the moment, which has no changes yet, if one is due or is_last. */
void ht_timeline_offer_moment(struct ht_timeline_builder *builder, struct ht_moment moment,
			      bool is_last);
void ht_timeline_builder_deinit(struct ht_timeline_builder *builder);
