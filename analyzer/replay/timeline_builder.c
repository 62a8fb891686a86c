#include "analyzer/replay/timeline_builder.h"

#include <sys/param.h>

#define HAS_ONLY_CALLS UINT32_C(0x80000000) /* In a position. */

enum {
	/* Past this many changes, fewer moments are kept. */
	MAX_CHANGES = 4 << 20,
	FEWEST_MOMENTS = 24,
	MOST_TURNOVERS = 2048,
	STACKS_FETCHED = 64,
	POSITIONS_PREFETCHED = 128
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
	later->changes.capacity = later->changes.count = (size_t)(next - sum);
	later->changes.items = reallocarray(sum, MAX(later->changes.count, 1), sizeof(*sum));
	ht_must(later->changes.items);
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
static bool is_notable_turnover(const struct ht_timeline_builder *builder,
				const struct ht_moment *moment, int64_t live)
{
	return builder->changes.count < MOST_TURNOVERS ||
	       live >= moment->heap_bytes / MOST_TURNOVERS;
}

static bool has_entry(uint32_t position)
{
	return position - 1 < HAS_ONLY_CALLS - 1;
}

static void remember(struct ht_timeline_builder *builder, uint32_t *position,
		     struct ht_stack_at_moment now)
{
	if (!now.live && now.calls < HAS_ONLY_CALLS) {
		if (has_entry(*position))
			ht_push(&builder->vacant_positions, *position);
		*position = HAS_ONLY_CALLS | (uint32_t)now.calls;
		return;
	}
	if (!has_entry(*position)) {
		if (!builder->vacant_positions.count) {
			ht_push(&builder->at_last_moment, now);
			ht_push(&builder->vacant_positions,
				(uint32_t)builder->at_last_moment.count);
		}
		*position = builder->vacant_positions.items[--builder->vacant_positions.count];
	}
	builder->at_last_moment.items[*position - 1] = now;
}

static void add_change(struct ht_timeline_builder *builder, uint32_t index,
		       const struct ht_moment *moment)
{
	const struct ht_stack *stack = &builder->stacks->items[index];
	uint32_t *position = &builder->positions.items[index];
	struct ht_stack_at_moment now = { stack->costs.of[HT_COST_LEAKED],
					  stack->costs.of[HT_COST_ALLOCATIONS] };
	struct ht_stack_at_moment before = { 0, *position ? *position & ~HAS_ONLY_CALLS
							  : now.calls - stack->blocks.live };
	if (has_entry(*position))
		before = builder->at_last_moment.items[*position - 1];
	uint32_t calls = (uint32_t)MIN(MAX(now.calls - before.calls, 0), UINT32_MAX);
	if (now.live != before.live ||
	    (now.live && calls && is_notable_turnover(builder, moment, now.live)))
		ht_push(&builder->changes,
			(struct ht_change){ now.live - before.live, calls, index });
	remember(builder, position, now);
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
	for (uint64_t word; first < end && count + sizeof(word) <= STACKS_FETCHED;
	     first += sizeof(word)) {
		memcpy(&word, flags + first, sizeof(word));
		if (!word)
			continue;
		__builtin_prefetch(&positions[first + POSITIONS_PREFETCHED]);
#pragma GCC unroll 8
		for (size_t i = first; i < first + sizeof(word); i++) {
			found[count] = (uint32_t)i;
			count += flags[i] + (positions[i] != 0) >= HT_TOUCHED_AND_LIVE;
		}
		memset(flags + first, HT_UNTOUCHED, sizeof(word));
	}
	*at = first;
	return count;
}

static void add_changes(struct ht_timeline_builder *builder, struct ht_moment *moment)
{
	size_t count = MIN(builder->touched->count, builder->stacks->count);
	/* The flags are read eight at a time. */
	ht_extend(builder->touched, roundup(count, sizeof(uint64_t)));
	ht_extend(&builder->positions, roundup(count, sizeof(uint64_t)) + POSITIONS_PREFETCHED);
	builder->changes.count = 0;
	/* A few stacks at a time are found and fetched, since they are seldom in the cache. */
	for (size_t at = 0; at < count;) {
		uint32_t found[STACKS_FETCHED];
		size_t found_count = take_touched(builder, &at, count, found);
		for (size_t i = 0; i < found_count; i++) {
			const struct ht_stack *stack = &builder->stacks->items[found[i]];
			uint32_t position = builder->positions.items[found[i]];
			__builtin_prefetch(&stack->costs.of[HT_COST_ALLOCATIONS]);
			__builtin_prefetch(&stack->blocks.live);
			if (has_entry(position))
				__builtin_prefetch(&builder->at_last_moment.items[position - 1]);
		}
		for (size_t i = 0; i < found_count; i++)
			add_change(builder, found[i], moment);
	}
	moment->changes.count = moment->changes.capacity = builder->changes.count;
	if (builder->changes.count) {
		size_t bytes = builder->changes.count * sizeof(struct ht_change);
		ht_must((moment->changes.items = malloc(bytes)));
		memcpy(moment->changes.items, builder->changes.items, bytes);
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
	free(builder->vacant_positions.items);
	free(builder->changes.items);
}
