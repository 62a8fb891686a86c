#include "analyzer/merge/concurrency.h"

#include <sys/param.h>

#include "analyzer/replay/timeline_builder.h"
#include "common/format/records.h"

enum {
	TICK_MS = 15 /* A little more than the usual time between ticks. */
};

/* A change in what one process has. */
struct level_change {
	int64_t ms;
	int64_t heap_bytes;
	int64_t rss_bytes;
};

struct level_changes {
	struct level_change *items;
	size_t count;
	size_t capacity;
	int64_t heap_bytes; /* The levels of the process that is being added. */
	int64_t rss_bytes;
};

static void set_levels(struct level_changes *changes, int64_t ms, int64_t heap, int64_t rss)
{
	if (heap != changes->heap_bytes || rss != changes->rss_bytes)
		ht_push(changes, (struct level_change){ ms, heap - changes->heap_bytes,
							rss - changes->rss_bytes });
	changes->heap_bytes = heap;
	changes->rss_bytes = rss;
}

/*
 * Between two ticks, a process counts with the most that it had in that time. A quiet process has
 * few ticks, but gets one as soon as it is busy again, so its change lies just before that tick.
 */
static void add_process(struct level_changes *changes, const struct ht_recorded_process *process,
			int64_t end_ms)
{
	int64_t reach_ms = MAX(TICK_MS, process->totals.runtime_ms / (HT_FINE_POINTS / 2));
	int64_t last_ms = process->start_ms - 1;
	bool was_quiet = true;
	changes->heap_bytes = changes->rss_bytes = 0;
	ht_for_each (point, &process->timeline.points) {
		int64_t ms = MIN(process->start_ms + point->ms, end_ms);
		int64_t from_ms = was_quiet ? MAX(last_ms, ms - reach_ms) : last_ms;
		was_quiet = point->max_heap_bytes == changes->heap_bytes &&
			    point->heap_bytes == changes->heap_bytes;
		set_levels(changes, MIN(from_ms, ms - 1), point->max_heap_bytes,
			   changes->rss_bytes);
		set_levels(changes, ms, point->heap_bytes, point->rss_bytes);
		last_ms = ms;
	}
	if (!process->goes_on)
		set_levels(changes, last_ms, 0, 0);
}

static int by_time(const void *a, const void *b, void *context)
{
	(void)context;
	return ht_compare(((const struct level_change *)a)->ms,
			  ((const struct level_change *)b)->ms);
}

static void add_up(struct ht_profile *profile, struct level_changes *changes)
{
	struct ht_timeline_builder builder = { .timeline = &profile->combined,
					       .most_points = HT_MAX_POINTS };
	struct ht_point point = { 0 };
	int64_t *peak = &profile->totals.concurrent_peak_bytes;
	*peak = profile->peak_ms = 0;
	ht_sort(changes, by_time, NULL);
	for (size_t i = 0; i < changes->count;) {
		int64_t ms = changes->items[i].ms;
		point.ms = MAX(ms, 0);
		point.max_heap_bytes = point.heap_bytes;
		for (; i < changes->count && changes->items[i].ms == ms; i++) {
			point.heap_bytes += changes->items[i].heap_bytes;
			point.rss_bytes += changes->items[i].rss_bytes;
		}
		point.max_heap_bytes = MAX(point.max_heap_bytes, point.heap_bytes);
		ht_timeline_add_point(&builder, point);
		/* The level may be reached at any time up to the next tick. */
		if (point.heap_bytes > *peak)
			profile->peak_ms = MAX(
				MIN(i < changes->count ? changes->items[i].ms : ms, ms + TICK_MS),
				0);
		*peak = MAX(*peak, point.heap_bytes);
	}
	ht_timeline_builder_deinit(&builder);
}

/*
 * A writer notices a kill or an exec only at its next tick. Taking that for the end would make the
 * program overlap with the one that follows it. `successor` is the next with its pid, or NULL.
 */
static int64_t end_of(const struct ht_profile *profile, const struct ht_recorded_process *process,
		      const struct ht_recorded_process *successor)
{
	const char *ending = ht_profile_string(profile, process->ending);
	if (!strcmp(ending, HT_END_KILLED) && !process->goes_on)
		return process->start_ms + MAX(process->totals.runtime_ms - TICK_MS, 1);
	return successor && !strcmp(ending, HT_END_EXEC) ? successor->start_ms : INT64_MAX;
}

static int by_pid_and_start(const void *a, const void *b)
{
	const struct ht_recorded_process *left = *(const struct ht_recorded_process *const *)a;
	const struct ht_recorded_process *right = *(const struct ht_recorded_process *const *)b;
	int order = ht_compare(left->pid, right->pid);
	return order ? order : ht_compare(left->clock_ns, right->clock_ns);
}

static void add_processes(struct level_changes *changes, const struct ht_profile *profile)
{
	size_t count = profile->processes.count;
	HT_AUTO_FREE const struct ht_recorded_process **order =
		ht_new(const struct ht_recorded_process *, count);
	for (size_t i = 0; i < count; i++)
		order[i] = &profile->processes.items[i];
	qsort(order, count, sizeof(*order), by_pid_and_start);
	for (size_t i = 0; i < count; i++) {
		bool has_successor = i + 1 < count && order[i + 1]->pid == order[i]->pid;
		add_process(changes, order[i],
			    end_of(profile, order[i], has_successor ? order[i + 1] : NULL));
	}
}

static bool is_one_run(struct ht_profile *profile)
{
	const struct ht_recorded_process *first = profile->processes.items;
	bool has_clocks = true;
	ht_for_each (process, &profile->processes) {
		has_clocks &= process->clock_ns != 0;
		if (process->run_id == first->run_id)
			continue;
		ht_messages_add(
			&profile->warnings,
			"the recordings are of different runs, such as %s and %s; for the "
			"processes of one run, name one of its files and add --with-children",
			ht_profile_string(profile, first->path),
			ht_profile_string(profile, process->path));
		return false;
	}
	return first->run_id && has_clocks;
}

void ht_align_processes(struct ht_profile *profile)
{
	profile->peak_ms = 0;
	if (!(profile->has_one_clock = is_one_run(profile)))
		return;
	int64_t origin_ns = INT64_MAX;
	ht_for_each (process, &profile->processes)
		origin_ns = MIN(origin_ns, process->clock_ns);
	ht_for_each (process, &profile->processes) {
		process->start_ms = (process->clock_ns - origin_ns) / HT_NS_IN_MS;
		profile->totals.runtime_ms = MAX(profile->totals.runtime_ms,
						 process->start_ms + process->totals.runtime_ms);
	}
	struct level_changes changes = { 0 };
	add_processes(&changes, profile);
	add_up(profile, &changes);
	free(changes.items);
}
