#include "analyzer/views/site_details.h"

#include <sys/param.h>

struct details_search {
	const struct ht_sites *sites;
	const struct ht_selection *selection;
	enum ht_cost order;
	struct ht_site_details *all;
	size_t count;
	struct ht_site_details **of_match; /* As the selection numbers them. NULL if unwanted. */
};

static struct ht_site_details *details_of(const struct details_search *search, size_t stack)
{
	return search->of_match[search->selection->of_stack[stack]];
}

static void add_neighbour(struct ht_neighbours *list, uint32_t span, uint32_t caller,
			  const struct ht_costs *costs, enum ht_cost order)
{
	if (!span)
		return;
	uint32_t number = ht_index_map_get(&list->numbers, span);
	if (!number) {
		ht_push(list, (struct ht_neighbour){ .span = span });
		ht_map_put(&list->numbers, span, number = (uint32_t)list->count);
	}
	struct ht_neighbour *sum = &list->items[number - 1];
	ht_costs_add(&sum->costs, costs, 1);
	if (ht_costs_order(costs, &sum->costliest, order) < 0) {
		sum->costliest = *costs;
		sum->caller = caller;
	}
}

static int largest_first(const void *a, const void *b, void *order)
{
	const struct ht_neighbour *left = a, *right = b;
	int result = ht_costs_order(&left->costs, &right->costs, *(enum ht_cost *)order);
	return result ? result : ht_compare(left->span, right->span);
}

/* For a match that is a function: its callers, with the stack's site in place of what allocates. */
static struct ht_route route_through(const struct ht_sites *sites, size_t stack, uint32_t function)
{
	const struct ht_folding *folding = sites->folding;
	struct ht_route route = { .allocator = ht_route_of(&sites->routes, stack)->site };
	struct ht_ascent ascent = { folding->profile->stacks.items[stack].trace, 0 };
	for (uint32_t passed; (passed = ht_ascend(folding, &ascent)) && passed != function;)
		continue;
	route.callers[0] = ht_next_caller(folding, &ascent, function);
	route.callers[1] = ht_next_caller(folding, &ascent, route.callers[0]);
	return route;
}

static void find_neighbours(const struct details_search *search)
{
	const struct ht_sites *sites = search->sites;
	const struct ht_stacks *stacks = &sites->folding->profile->stacks;
	for (size_t i = 0; i < stacks->count; i++) {
		struct ht_site_details *details = details_of(search, i);
		if (!details)
			continue;
		struct ht_costs costs = ht_stack_costs(stacks, &stacks->items[i]);
		if (ht_costs_are_zero(&costs))
			continue;
		struct ht_route route = search->selection->is_of_functions
						? route_through(sites, i, details->site->span)
						: *ht_route_of(&sites->routes, i);
		add_neighbour(&details->origins, route.allocator, 0, &costs, search->order);
		add_neighbour(&details->callers, route.callers[0], route.callers[1], &costs,
			      search->order);
	}
}

static void finish_neighbours(struct ht_neighbours *list, enum ht_cost order)
{
	ht_sort(list, largest_first, &order);
	ht_index_map_deinit(&list->numbers);
}

static int by_time(const void *a, const void *b, void *context)
{
	(void)context;
	return ht_compare(((const struct ht_point *)a)->ms, ((const struct ht_point *)b)->ms);
}

static void add_points(const struct details_search *search, int64_t ms)
{
	for (size_t i = 0; i < search->count; i++)
		ht_push(&search->all[i].course.points, (struct ht_point){ .ms = ms });
}

/* Each point holds a change at first, and the changes of all processes are then added up. */
static void add_course_of_process(const struct details_search *search, size_t index)
{
	const struct ht_profile *profile = search->sites->folding->profile;
	const struct ht_recorded_process *process = &profile->processes.items[index];
	const struct ht_timeline *timeline = ht_process_timeline(profile, index);
	ht_for_each (moment, &timeline->moments) {
		add_points(search, process->start_ms + moment->ms);
		ht_for_each (change, &moment->changes) {
			struct ht_site_details *details = details_of(search, change->stack);
			if (details)
				ht_last(&details->course.points)->heap_bytes += change->bytes;
		}
	}
	for (size_t i = 0; i < search->count && profile->processes.count > 1 && !process->goes_on;
	     i++) {
		struct ht_timeline *course = &search->all[i].course;
		struct ht_point end = { .ms = process->start_ms + process->totals.runtime_ms + 1 };
		for (size_t back = 1; back <= timeline->moments.count; back++)
			end.heap_bytes -=
				course->points.items[course->points.count - back].heap_bytes;
		if (end.heap_bytes)
			ht_push(&course->points, end);
	}
}

static void finish_course(struct ht_timeline *course)
{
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

static void add_habits_and_sizes(const struct details_search *search)
{
	const struct ht_profile *profile = search->sites->folding->profile;
	ht_for_each (entry, &profile->habits) {
		struct ht_site_details *details = details_of(search, entry->stack);
		if (details)
			ht_habits_add(&details->habits, &entry->habits);
	}
	ht_for_each (size, &profile->sizes) {
		struct ht_site_details *details = details_of(search, size->stack);
		if (!details)
			continue;
		ht_histogram_add(&details->histogram, size);
		details->reallocs += size->is_realloc ? size->calls : 0;
		details->realloc_bytes += size->is_realloc ? size->calls * size->size : 0;
	}
}

struct ht_site_details *ht_site_details_create(const struct ht_sites *sites,
					       const struct ht_selection *selection,
					       const struct ht_site *const *matches, size_t count,
					       enum ht_cost order)
{
	const struct ht_profile *profile = sites->folding->profile;
	struct details_search search = {
		sites, selection,
		order, ht_new(struct ht_site_details, count),
		count, ht_new(struct ht_site_details *, selection->matches.count + 1)
	};
	for (size_t i = 0; i < count; i++) {
		search.all[i].site = matches[i];
		search.of_match[matches[i] - selection->matches.items + 1] = &search.all[i];
	}
	add_habits_and_sizes(&search);
	find_neighbours(&search);
	for (size_t i = 0;
	     i < profile->processes.count && profile->has_one_clock && !profile->is_diff; i++)
		add_course_of_process(&search, i);
	for (size_t i = 0; i < count; i++) {
		ht_histogram_finish(&search.all[i].histogram);
		finish_neighbours(&search.all[i].callers, order);
		finish_neighbours(&search.all[i].origins, order);
		finish_course(&search.all[i].course);
	}
	free(search.of_match);
	return search.all;
}

void ht_site_details_destroy(struct ht_site_details *details, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		free(details[i].callers.items);
		free(details[i].origins.items);
		ht_timeline_deinit(&details[i].course);
	}
	free(details);
}

bool ht_knows_lifetime(const struct ht_profile *profile, const struct ht_site_details *details)
{
	return profile->has_all_habits && !profile->is_diff && details->habits.calls > 0;
}

int64_t ht_mean_per_call(double sum, const struct ht_habits *habits)
{
	return (int64_t)MIN(MAX(sum / (double)habits->calls + 0.5, 0), 1e18);
}
