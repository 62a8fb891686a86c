/*
 * Fills a timeline while the length of the run is still unknown. It keeps one point and one moment
 * for each stride of time. When there are too many, it doubles the stride and joins neighbours.
 */
#pragma once

#include "analyzer/profile/profile.h"

/* Set timeline and zero the rest. */
struct ht_timeline_builder {
	struct ht_timeline *timeline;
	int64_t point_stride_ms;
	int64_t moment_stride_ms;
	HT_ARRAY(int64_t) live_at_last_moment; /* For each stack. */
};

void ht_timeline_add_point(struct ht_timeline_builder *builder, struct ht_point point);
/* Takes a moment if one is due or is_last, and keeps at most `most`, which is at least 4. */
void ht_timeline_offer_moment(struct ht_timeline_builder *builder, const struct ht_stacks *stacks,
			      int64_t ms, size_t most, bool is_last);
void ht_timeline_builder_deinit(struct ht_timeline_builder *builder);
