#include "analyzer/views/site_details.h"

#include <sys/param.h>

static void add_neighbour(struct ht_neighbours *list, struct ht_index_map *known,
			  struct ht_neighbour part, enum ht_cost order)
{
	if (!part.span)
		return;
	if (!ht_index_map_get(known, part.span)) {
		ht_push(list, (struct ht_neighbour){ .span = part.span });
		ht_map_put(known, part.span, list->count);
	}
	struct ht_neighbour *sum = &list->items[ht_index_map_get(known, part.span) - 1];
	ht_costs_add(&sum->costs, &part.costs, 1);
	if (ht_costs_order(&part.costs, &sum->costliest, order) < 0) {
		sum->costliest = part.costs;
		sum->caller = part.caller;
	}
}

static int largest_first(const void *a, const void *b, void *order)
{
	const struct ht_neighbour *left = a, *right = b;
	int result = ht_costs_order(&left->costs, &right->costs, *(enum ht_cost *)order);
	return result ? result : ht_compare(left->span, right->span);
}

/* The origin, or the wrapper if the site is the origin itself. 0 if it has neither. */
static uint32_t allocating_function(struct ht_folding *folding, uint32_t trace, uint32_t span,
				    struct ht_ascent above)
{
	struct ht_ascent ascent;
	uint32_t origin = ht_folding_origin(folding, trace, &ascent);
	bool is_below = ascent.trace > above.trace ||
			(ascent.trace == above.trace && ascent.taken < above.taken);
	if (is_below && origin != span && !ht_is_own_line(ht_span_at(folding, origin)))
		return ht_span_at(folding, origin)->function;
	return ht_folding_via(folding, trace, span, above);
}

static void find_neighbours(struct ht_site_details *details, struct ht_folding *folding,
			    bool is_function, enum ht_cost order)
{
	const struct ht_stacks *stacks = &folding->profile->stacks;
	struct ht_index_map callers = { 0 }, origins = { 0 };
	uint32_t span = details->site->span;
	for (size_t i = 0; i < stacks->count; i++) {
		const struct ht_stack *stack = &stacks->items[i];
		struct ht_neighbour part = { .costs = ht_stack_costs(stacks, stack) };
		if (!details->stacks[i] || ht_costs_are_zero(&part.costs))
			continue;
		struct ht_ascent ascent = { stack->trace, 0 }, unused;
		if (!is_function)
			ht_folding_site(folding, stack->trace, &ascent);
		for (uint32_t passed = is_function;
		     passed && (passed = ht_ascend(folding, &ascent)) != span;)
			continue;
		part.span = is_function ? ht_folding_site(folding, stack->trace, &unused)
					: allocating_function(folding, stack->trace, span, ascent);
		add_neighbour(&details->origins, &origins, part, order);
		part.span = ht_next_caller(folding, &ascent, span);
		part.caller = ht_next_caller(folding, &ascent, part.span);
		add_neighbour(&details->callers, &callers, part, order);
	}
	ht_sort(&details->callers, largest_first, &order);
	ht_sort(&details->origins, largest_first, &order);
	ht_index_map_deinit(&callers);
	ht_index_map_deinit(&origins);
}

static int by_time(const void *a, const void *b, void *context)
{
	(void)context;
	return ht_compare(((const struct ht_point *)a)->ms, ((const struct ht_point *)b)->ms);
}

/* Each point holds a change at first, and the changes of all processes are then added up. */
static void find_course(struct ht_site_details *details, const struct ht_profile *profile)
{
	struct ht_timeline *course = &details->course;
	for (size_t i = 0; i < profile->processes.count; i++) {
		const struct ht_recorded_process *process = &profile->processes.items[i];
		int64_t left = 0;
		ht_for_each (moment, &ht_process_timeline(profile, i)->moments) {
			struct ht_point point = { .ms = process->start_ms + moment->ms };
			ht_for_each (change, &moment->changes)
				point.heap_bytes +=
					details->stacks[change->stack] ? change->bytes : 0;
			left += point.heap_bytes;
			ht_push(&course->points, point);
		}
		if (left && profile->processes.count > 1 && !process->goes_on)
			ht_push(&course->points,
				(struct ht_point){ .ms = process->start_ms +
							 process->totals.runtime_ms + 1,
						   .heap_bytes = -left });
	}
	ht_sort(&course->points, by_time, NULL);
	size_t kept = 0;
	int64_t live = 0;
	ht_for_each (point, &course->points) {
		live += point->heap_bytes;
		kept -= kept && course->points.items[kept - 1].ms == point->ms;
		course->points.items[kept++] = (struct ht_point){ .ms = point->ms,
								  .heap_bytes = live,
								  .max_heap_bytes = live };
	}
	course->points.count = kept;
}

void ht_site_details_init(struct ht_site_details *details, struct ht_folding *folding,
			  const struct ht_selection *selection, const struct ht_site *match,
			  enum ht_cost order)
{
	const struct ht_profile *profile = folding->profile;
	*details = (struct ht_site_details){ .site = match,
					     .stacks = ht_new(bool, profile->stacks.count) };
	for (size_t i = 0; i < profile->stacks.count; i++)
		details->stacks[i] =
			selection->of_stack[i] == (size_t)(match - selection->matches.items) + 1;
	ht_for_each (entry, &profile->habits)
		if (details->stacks[entry->stack])
			ht_habits_add(&details->habits, &entry->habits);
	ht_for_each (size, &profile->sizes) {
		if (!size->is_realloc || !details->stacks[size->stack])
			continue;
		details->reallocs += size->calls;
		details->realloc_bytes += size->calls * size->size;
	}
	find_neighbours(details, folding, selection->is_of_functions, order);
	if (profile->has_one_clock && !profile->is_diff)
		find_course(details, profile);
}

void ht_site_details_deinit(struct ht_site_details *details)
{
	free(details->stacks);
	free(details->callers.items);
	free(details->origins.items);
	ht_timeline_deinit(&details->course);
}

bool ht_knows_lifetime(const struct ht_profile *profile, const struct ht_site_details *details)
{
	return profile->has_all_habits && !profile->is_diff && details->habits.calls > 0;
}

int64_t ht_mean_per_call(double sum, const struct ht_habits *habits)
{
	return (int64_t)MIN(MAX(sum / (double)habits->calls + 0.5, 0), 1e18);
}
