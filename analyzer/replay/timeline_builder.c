#include "analyzer/replay/timeline_builder.h"

#include <sys/param.h>

enum {
	/* Past this many changes, fewer moments are kept. */
	MAX_CHANGES = 4 << 20,
	FEWEST_MOMENTS = 24,
	MOST_TURNOVERS = 2048,
	STACKS_FETCHED = 64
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
	while (timeline->points.count > builder->most_points) {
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
	size_t most = earlier->changes.count + later->changes.count;
	struct ht_change *sum = ht_new(struct ht_change, most), *next = sum;
	for (size_t a = 0, b = 0; a < earlier->changes.count || b < later->changes.count;) {
		bool has_a = a < earlier->changes.count;
		bool has_b = b < later->changes.count;
		uint32_t in_a = has_a ? earlier->changes.items[a].stack : UINT32_MAX;
		uint32_t in_b = has_b ? later->changes.items[b].stack : UINT32_MAX;
		bool is_earlier = has_a && in_a <= in_b;
		*next = is_earlier ? earlier->changes.items[a++] : later->changes.items[b++];
		if (is_earlier && has_b && in_a == in_b) {
			const struct ht_change *other = &later->changes.items[b++];
			next->bytes += other->bytes;
			next->calls += MIN(other->calls, UINT32_MAX - next->calls);
		}
		next += next->bytes || next->calls;
	}
	free(earlier->changes.items);
	free(later->changes.items);
	later->changes.items = sum;
	later->changes.count = (size_t)(next - sum);
	later->changes.capacity = most;
}

static bool is_later_in_time(const struct ht_timeline_builder *builder,
			     const struct ht_moment *moment, const struct ht_moment *before)
{
	return moment->ms / builder->moment_stride_ms != before->ms / builder->moment_stride_ms;
}

static bool is_later_in_work(const struct ht_timeline_builder *builder,
			     const struct ht_moment *moment, const struct ht_moment *before)
{
	return moment->events / builder->moment_stride_events !=
	       before->events / builder->moment_stride_events;
}

static bool is_due(const struct ht_timeline_builder *builder, const struct ht_moment *moment,
		   const struct ht_moment *before)
{
	return is_later_in_time(builder, moment, before) ||
	       is_later_in_work(builder, moment, before);
}

/*
 * Doubles the stride that accounts for more moments, and keeps the first moment of each stride and
 * the newest of all.
 */
static void thin_moments(struct ht_timeline_builder *builder)
{
	struct ht_timeline *timeline = builder->timeline;
	struct ht_moment *moments = timeline->moments.items;
	int balance = 0;
	for (size_t i = 1; i < timeline->moments.count; i++)
		balance += is_later_in_time(builder, &moments[i], &moments[i - 1]) -
			   is_later_in_work(builder, &moments[i], &moments[i - 1]);
	if (balance > 0)
		builder->moment_stride_ms *= 2;
	else
		builder->moment_stride_events *= 2;

	size_t kept = 1;
	for (size_t i = 1; i < timeline->moments.count; i++) {
		if (i + 1 < timeline->moments.count &&
		    !is_due(builder, &moments[i], &moments[kept - 1]))
			absorb_moment(&moments[i + 1], &moments[i]);
		else
			moments[kept++] = moments[i];
	}
	timeline->moments.count = kept;
}

static bool has_too_many_moments(const struct ht_timeline_builder *builder)
{
	const struct ht_timeline *timeline = builder->timeline;
	size_t most = builder->most_moments;
	size_t changes = 0;
	ht_for_each (moment, &timeline->moments)
		changes += moment->changes.count;
	return timeline->moments.count > (changes > MAX_CHANGES ? MIN(most, FEWEST_MOMENTS) : most);
}

/* Calls that leave the live bytes as they were. Of very many such stacks, only the largest count.
 */
static bool is_notable_turnover(const struct ht_moment *moment, int64_t live)
{
	return moment->changes.count < MOST_TURNOVERS ||
	       live >= moment->heap_bytes / MOST_TURNOVERS;
}

static void add_change(struct ht_timeline_builder *builder, uint32_t index,
		       struct ht_moment *moment)
{
	const struct ht_stack *stack = &builder->stacks->items[index];
	uint32_t *position = &builder->positions.items[index];
	struct ht_stack_at_moment now = { stack->costs.of[HT_COST_LEAKED],
					  stack->costs.of[HT_COST_ALLOCATIONS] };
	if (!*position) {
		ht_push(&builder->at_last_moment,
			(struct ht_stack_at_moment){ 0, now.calls - stack->blocks.live });
		*position = (uint32_t)builder->at_last_moment.count;
	}
	struct ht_stack_at_moment *before = &builder->at_last_moment.items[*position - 1];
	uint32_t calls = (uint32_t)MIN(MAX(now.calls - before->calls, 0), UINT32_MAX);
	if (now.live != before->live ||
	    (now.live && calls && is_notable_turnover(moment, now.live)))
		ht_push(&moment->changes,
			(struct ht_change){ now.live - before->live, calls, index });
	*before = now;
}

/*
 * Clears the flags from *at on, until `found` is nearly full of stacks that have live bytes or have
 * had some. Returns how many it has found.
 */
static size_t take_touched(struct ht_timeline_builder *builder, size_t *at, size_t end,
			   uint32_t found[STACKS_FETCHED])
{
	enum ht_touch *flags = builder->touched->items;
	const uint32_t *positions = builder->positions.items;
	size_t count = 0, first = *at;
	for (uint64_t any; first < end && count + sizeof(any) <= STACKS_FETCHED;
	     first += sizeof(any)) {
		size_t length = MIN(sizeof(any), end - first);
		any = 1;
		if (length == sizeof(any))
			memcpy(&any, flags + first, sizeof(any));
		for (size_t i = first; any && i < first + length; i++) {
			found[count] = (uint32_t)i;
			count += flags[i] + (positions[i] != 0) >= HT_TOUCHED_AND_LIVE;
			flags[i] = HT_UNTOUCHED;
		}
	}
	*at = first;
	return count;
}

static void add_changes(struct ht_timeline_builder *builder, struct ht_moment *moment)
{
	size_t count = MIN(builder->touched->count, builder->stacks->count);
	ht_extend(&builder->positions, count);
	/* A few stacks at a time are found and fetched, since they are seldom in the cache. */
	for (size_t at = 0; at < count;) {
		uint32_t found[STACKS_FETCHED];
		size_t found_count = take_touched(builder, &at, count, found);
		for (size_t i = 0; i < found_count; i++) {
			const struct ht_stack *stack = &builder->stacks->items[found[i]];
			uint32_t position = builder->positions.items[found[i]];
			__builtin_prefetch(&stack->costs.of[HT_COST_ALLOCATIONS]);
			__builtin_prefetch(&stack->blocks.live);
			if (position)
				__builtin_prefetch(&builder->at_last_moment.items[position - 1]);
		}
		for (size_t i = 0; i < found_count; i++)
			add_change(builder, found[i], moment);
	}
}

void ht_timeline_offer_moment(struct ht_timeline_builder *builder, struct ht_moment moment,
			      bool is_last)
{
	struct ht_timeline *timeline = builder->timeline;
	builder->moment_stride_ms = MAX(builder->moment_stride_ms, 1);
	builder->moment_stride_events = MAX(builder->moment_stride_events, 1);
	if (!builder->most_moments || (!is_last && timeline->moments.count &&
				       !is_due(builder, &moment, ht_last(&timeline->moments))))
		return;
	add_changes(builder, &moment);
	ht_push(&timeline->moments, moment);
	while (has_too_many_moments(builder))
		thin_moments(builder);
}

void ht_timeline_builder_deinit(struct ht_timeline_builder *builder)
{
	free(builder->at_last_moment.items);
	free(builder->positions.items);
}
