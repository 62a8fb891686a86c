#include "analyzer/replay/timeline_builder.h"

#include <sys/param.h>

enum {
	/* Past this many changes, fewer moments are kept. */
	MAX_CHANGES = 4 << 20,
	FEWEST_MOMENTS = 8
};

/* Joins the point to the last one if both fall in one stride. */
static void place_point(struct ht_timeline_builder *builder, struct ht_point point)
{
	struct ht_timeline *timeline = builder->timeline;
	int64_t stride = builder->point_stride_ms;
	if (timeline->points.count &&
	    ht_last(&timeline->points)->ms / stride == point.ms / stride) {
		const struct ht_point *last = &timeline->points.items[--timeline->points.count];
		point.max_heap_bytes = MAX(point.max_heap_bytes, last->max_heap_bytes);
	}
	ht_push(&timeline->points, point);
}

void ht_timeline_add_point(struct ht_timeline_builder *builder, struct ht_point point)
{
	struct ht_timeline *timeline = builder->timeline;
	builder->point_stride_ms = MAX(builder->point_stride_ms, 1);
	place_point(builder, point);
	while (timeline->points.count > HT_MAX_POINTS) {
		size_t count = timeline->points.count;
		builder->point_stride_ms *= 2;
		timeline->points.count = 0;
		for (size_t i = 0; i < count; i++)
			place_point(builder, timeline->points.items[i]);
	}
}

/* Both lists of changes are ordered by stack. */
static void absorb_moment(struct ht_moment *later, struct ht_moment *earlier)
{
	struct ht_moment sum = { .ms = later->ms, .heap_bytes = later->heap_bytes };
	for (size_t a = 0, b = 0; a < earlier->changes.count || b < later->changes.count;) {
		bool has_a = a < earlier->changes.count;
		bool has_b = b < later->changes.count;
		uint32_t in_a = has_a ? earlier->changes.items[a].stack : UINT32_MAX;
		uint32_t in_b = has_b ? later->changes.items[b].stack : UINT32_MAX;
		struct ht_change change = { .stack = MIN(in_a, in_b) };
		if (has_a && in_a == change.stack)
			change.bytes += earlier->changes.items[a++].bytes;
		if (has_b && in_b == change.stack)
			change.bytes += later->changes.items[b++].bytes;
		if (change.bytes)
			ht_push(&sum.changes, change);
	}
	free(earlier->changes.items);
	free(later->changes.items);
	*later = sum;
}

/* Doubles the stride, keeping the first moment of each stride and the newest of all. */
static void thin_moments(struct ht_timeline_builder *builder)
{
	struct ht_timeline *timeline = builder->timeline;
	int64_t stride = builder->moment_stride_ms *= 2;
	struct ht_moment *moments = timeline->moments.items;
	size_t kept = 1;
	for (size_t i = 1; i < timeline->moments.count; i++) {
		if (i + 1 < timeline->moments.count &&
		    moments[i].ms / stride == moments[kept - 1].ms / stride)
			absorb_moment(&moments[i + 1], &moments[i]);
		else
			moments[kept++] = moments[i];
	}
	timeline->moments.count = kept;
}

static bool has_too_many_moments(const struct ht_timeline *timeline, size_t most)
{
	size_t changes = 0;
	ht_for_each (moment, &timeline->moments)
		changes += moment->changes.count;
	return timeline->moments.count > (changes > MAX_CHANGES ? MIN(most, FEWEST_MOMENTS) : most);
}

void ht_timeline_offer_moment(struct ht_timeline_builder *builder, const struct ht_stacks *stacks,
			      int64_t ms, size_t most, bool is_last)
{
	struct ht_timeline *timeline = builder->timeline;
	int64_t stride = builder->moment_stride_ms = MAX(builder->moment_stride_ms, 1);
	if (!is_last && timeline->moments.count &&
	    ht_last(&timeline->moments)->ms / stride == ms / stride)
		return;

	while (builder->live_at_last_moment.count < stacks->count)
		ht_push(&builder->live_at_last_moment, 0);
	int64_t *before = builder->live_at_last_moment.items;
	struct ht_moment moment = { .ms = ms };
	for (uint32_t stack = 0; stack < stacks->count; stack++) {
		int64_t live = stacks->items[stack].costs.of[HT_COST_LEAKED];
		moment.heap_bytes += live;
		if (live != before[stack])
			ht_push(&moment.changes, (struct ht_change){ live - before[stack], stack });
		before[stack] = live;
	}
	ht_push(&timeline->moments, moment);
	while (has_too_many_moments(timeline, most))
		thin_moments(builder);
}

void ht_timeline_builder_deinit(struct ht_timeline_builder *builder)
{
	free(builder->live_at_last_moment.items);
}
