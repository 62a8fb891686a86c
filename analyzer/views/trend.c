#include "analyzer/views/trend.h"

#include <sys/param.h>

#include "analyzer/base/alloc.h"

enum {
	/* A few steps are growth only if they are large. */
	FEWEST_LARGE_STEPS = 3,
	FEWEST_SMALL_STEPS = 6,
	LARGE_RISE_BYTES = 1000,
	/* A rise must exceed the noise this much, and more if it is a small part of the site. */
	NOISE_FACTOR = 3,
	SMALL_RISE_NOISE_FACTOR = 12,
	SMALL_RISE_SHARE = 5,
	CLEANUP_PAUSE_MS = 100,
	/* What a site allocates in the first 1/32 of its rise is its starting size. */
	STARTING_SHARE = 32,
	BRIEF_MS = 500
};

/* A vector that doubles waits twice as long for each step as for the last. */
#define NEXT_WAIT_FACTOR 2.2
#define NEXT_WORK_FACTOR 3.0 /* The rest of the program may get busier meanwhile. */
/* A server's timers make a few calls even when it has no load. */
#define IDLE_EVENTS_PER_MS 0.5

struct site_course {
	const struct ht_trend_sample *samples;
	size_t count;
	int64_t *floor;
	int64_t noise;
	size_t active; /* The samples up to the one that has the last call. */
};

/* Ways to measure how far the run has come. */
enum progress_measure {
	BY_TIME,
	BY_EVENTS,
	BY_OWN_CALLS
};

const char *const ht_trend_names[] = { [HT_TREND_STARTUP] = "start-up",
				       [HT_TREND_BOUNDED] = "bounded",
				       [HT_TREND_STOPPED] = "stopped",
				       [HT_TREND_GROWING] = "growing" };

static double progress(const struct site_course *course, enum progress_measure by, size_t from,
		       size_t to)
{
	const struct ht_trend_sample *a = &course->samples[from], *b = &course->samples[to];
	return (double)(by == BY_TIME	  ? b->ms - a->ms
			: by == BY_EVENTS ? b->events - a->events
					  : b->calls - a->calls);
}

static int ascending(const void *a, const void *b)
{
	return ht_compare(*(const int64_t *)a, *(const int64_t *)b);
}

/* Reorders the values, of which there is at least one. */
static int64_t quantile(int64_t *values, size_t count, double part)
{
	qsort(values, count, sizeof(*values), ascending);
	return values[(size_t)((double)count * part)];
}

/*
 * The noise is how far a quarter of the samples lie above the floor, so a rare spike is none. The
 * samples after the site's last call would only dilute it.
 */
static void find_floor(struct site_course *course)
{
	const struct ht_trend_sample *samples = course->samples;
	size_t count = course->count, active = count;
	while (active > 1 && samples[active - 2].calls == samples[count - 1].calls)
		active--;
	HT_AUTO_FREE int64_t *heights = ht_new(int64_t, count);
	int64_t lowest = INT64_MAX;
	for (size_t i = count; i-- > 0;) {
		course->floor[i] = lowest = MIN(lowest, samples[i].live_bytes);
		heights[i] = samples[i].live_bytes - lowest;
	}
	course->active = active;
	course->noise = quantile(heights, active, 0.75);
	/* The last samples have too few after them to tell a rise from noise. */
	for (size_t i = MAX(active - MAX(active / 10, 1), 1); course->noise && i < count; i++)
		course->floor[i] = course->floor[i - 1];
}

/* The last sample that is at most this part of the way from `first` to `last`. */
static size_t sample_at(const struct site_course *course, enum progress_measure by, size_t first,
			size_t last, double part)
{
	size_t at = first;
	while (at + 1 < last &&
	       progress(course, by, first, at + 1) <= part * progress(course, by, first, last))
		at++;
	return at;
}

/* The floor at that part of the way, as if it rose evenly between two samples. */
static double floor_at(const struct site_course *course, enum progress_measure by,
		       const struct ht_trend *trend, double part)
{
	size_t at = sample_at(course, by, trend->first, trend->last, part);
	double beyond = part * progress(course, by, trend->first, trend->last) -
			progress(course, by, trend->first, at);
	double step = (double)(course->floor[at + 1] - course->floor[at]);
	return (double)course->floor[at] + step * beyond / MAX(progress(course, by, at, at + 1), 1);
}

static bool is_beyond_noise(const struct site_course *course, double rise)
{
	bool is_small = rise * SMALL_RISE_SHARE < (double)course->floor[course->count - 1];
	return rise > (double)course->noise * (is_small ? SMALL_RISE_NOISE_FACTOR : NOISE_FACTOR);
}

/* The rise between two samples of the second quarter that dwarfs the others there, or 0. */
static double early_leap(const struct site_course *course, enum progress_measure by,
			 const struct ht_trend *trend)
{
	size_t from = sample_at(course, by, trend->first, trend->last, 0.25);
	size_t to = sample_at(course, by, trend->first, trend->last, 0.5);
	int64_t largest = 0;
	for (size_t i = from; i <= to; i++)
		largest = MAX(largest, course->floor[i + 1] - course->floor[i]);
	double others = (double)(course->floor[to + 1] - course->floor[from] - largest);
	return to - from >= 2 && (double)largest > 5 * others / (double)(to - from)
		       ? (double)largest
		       : 0;
}

/*
 * Steady growth gains twice as much in its second half as in its second quarter, and a cache that
 * fills gains less. One large step, such as a table's rehash, says nothing of the pace.
 */
static bool keeps_pace(const struct site_course *course, enum progress_measure by,
		       const struct ht_trend *trend)
{
	double middle = floor_at(course, by, trend, 0.5);
	double early = middle - floor_at(course, by, trend, 0.25);
	double late = (double)course->floor[trend->last] - middle;
	return is_beyond_noise(course, 2 * late) && late >= early - early_leap(course, by, trend);
}

/* The calls after that sample that raise the floor, unless the site also falls at times. */
static double calls_that_only_add(const struct site_course *course, size_t after)
{
	double calls = 0;
	for (size_t i = after + 1; i < course->count; i++) {
		/* A step may begin with a spike. */
		if (i > after + 2 &&
		    course->samples[i].live_bytes < course->samples[i - 1].live_bytes)
			return 0;
		calls += course->floor[i] > course->floor[i - 1]
				 ? progress(course, BY_OWN_CALLS, i - 1, i)
				 : 0;
	}
	return calls;
}

/* Whether the level end of the course is no longer than the pauses in its rise would suggest. */
static bool is_between_steps(const struct site_course *course, enum progress_measure by,
			     const struct ht_trend *trend)
{
	/* Noise lets a level floor creep up, so a step is at least a twentieth of the rise. */
	const int64_t *floor = course->floor;
	size_t started =
		sample_at(course, BY_TIME, trend->first, trend->last, 1.0 / STARTING_SHARE);
	int64_t least_step = (floor[trend->last] - floor[MIN(started + 1, trend->last - 1)]) / 20;
	int64_t nearly = floor[trend->last] - least_step;
	double longest = progress(course, by, trend->first, trend->last) / (course->noise ? 9 : 16);
	size_t previous = trend->first;
	for (size_t i = previous + 1; floor[previous] < nearly; i++) {
		if (floor[i] - floor[previous] <= least_step && floor[i] < nearly)
			continue;
		longest = MAX(longest, progress(course, by, previous, i));
		previous = i;
	}
	double level = progress(course, by, previous, course->count - 1);
	if (by == BY_OWN_CALLS)
		level -= calls_that_only_add(course, previous);
	return level <= (by == BY_EVENTS ? NEXT_WORK_FACTOR : NEXT_WAIT_FACTOR) * longest;
}

static double rate(const struct site_course *course, size_t from, size_t to)
{
	return progress(course, BY_EVENTS, from, to) / MAX(progress(course, BY_TIME, from, to), 1);
}

/* For a floor that has been level for longer than its steps explain. */
static enum ht_trend_kind judge_plateau(const struct site_course *course,
					const struct ht_trend *trend)
{
	size_t first = trend->first, last = trend->last, end = course->count - 1;
	double all_ms = progress(course, BY_TIME, 0, end),
	       rise_ms = progress(course, BY_TIME, first, last);
	bool has_load_fallen = is_between_steps(course, BY_EVENTS, trend) ||
			       rate(course, last, end) < rate(course, first, last) / 10;
	bool is_late = progress(course, BY_TIME, 0, first) >= all_ms / 5;
	if (is_late || rise_ms >= all_ms / 3)
		return has_load_fallen || trend->steps >= HT_STEPS_OF_A_SLOPE ? HT_TREND_STOPPED
									      : HT_TREND_BOUNDED;

	/* An early rise is start-up, unless it was a load that the program has been idle since. */
	bool is_idle =
		rate(course, sample_at(course, BY_TIME, last, end, 0.75), end) < IDLE_EVENTS_PER_MS;
	bool is_brief = rise_ms < all_ms / 5 && rise_ms < BRIEF_MS;
	return has_load_fallen && is_idle && !is_brief ? HT_TREND_STOPPED : HT_TREND_STARTUP;
}

/* Slow noise can pass for steps of the floor. Real growth also moves the median, well beyond it. */
static bool moves_median(const struct site_course *course, const struct ht_trend *trend)
{
	size_t quarter = (course->active - MIN(trend->first, course->active)) / 4;
	if (!course->noise || !quarter)
		return true;
	HT_AUTO_FREE int64_t *early = ht_new(int64_t, quarter);
	HT_AUTO_FREE int64_t *late = ht_new(int64_t, quarter);
	for (size_t i = 0; i < quarter; i++) {
		early[i] = course->samples[trend->first + quarter + i].live_bytes;
		late[i] = course->samples[course->active - 1 - i].live_bytes;
	}
	return is_beyond_noise(
		course, 2 * (double)(quantile(late, quarter, 0.5) - quantile(early, quarter, 0.5)));
}

static enum ht_trend_kind judge_rise(const struct site_course *course, const struct ht_trend *trend)
{
	if (!is_between_steps(course, BY_OWN_CALLS, trend))
		return HT_TREND_BOUNDED;
	enum ht_trend_kind kind = is_between_steps(course, BY_TIME, trend)
					  ? HT_TREND_GROWING
					  : judge_plateau(course, trend);
	/* The events are a measure of the load only if they are not just this site's growth. */
	bool has_other_work = progress(course, BY_EVENTS, trend->first, trend->last) >=
			      1.5 * progress(course, BY_OWN_CALLS, trend->first, trend->last);
	bool is_steady = keeps_pace(course, BY_TIME, trend) ||
			 (has_other_work && keeps_pace(course, BY_EVENTS, trend));
	return (is_steady && moves_median(course, trend)) || kind == HT_TREND_STARTUP
		       ? kind
		       : HT_TREND_BOUNDED;
}

/* Returns false if the floor does not rise enough to be more than noise or a few single blocks. */
static bool find_rise(const struct site_course *course, struct ht_trend *trend)
{
	const int64_t *floor = course->floor;
	size_t first = 0, last = course->count - 1;
	while (first < last && !floor[first + 1])
		first++;
	/* A trifle before or after the rise must not hide where that begins and ends. */
	int64_t top = floor[last], bottom = floor[first], trifle = (top - bottom) / 100;
	while (last > first && floor[last - 1] >= top - trifle)
		last--;
	while (first + 1 < last && floor[first + 1] <= bottom + trifle / 10)
		first++;
	size_t started = sample_at(course, BY_TIME, first, last, 1.0 / STARTING_SHARE);
	*trend = (struct ht_trend){ .first = first, .last = last, .rise_bytes = top - bottom };
	for (size_t i = started + 1; i <= last; i++)
		trend->steps += floor[i] > floor[i - 1];

	int64_t rise = floor[last] - floor[started];
	bool is_large = rise >= LARGE_RISE_BYTES && rise >= floor[last] / 3;
	return is_beyond_noise(course, (double)rise) &&
	       trend->steps >= (is_large ? FEWEST_LARGE_STEPS : FEWEST_SMALL_STEPS);
}

/*
 * What a site allocates at start-up may dwarf a slow leak that follows. So may a cache that is
 * still filling its last places, so this rise must be steady.
 */
static void look_past_startup(const struct site_course *whole, size_t start, struct ht_trend *ret)
{
	struct site_course course = { .samples = whole->samples + start,
				      .count = whole->count - start,
				      .floor = whole->floor + start };
	struct ht_trend trend;
	find_floor(&course);
	if (!find_rise(&course, &trend) || trend.steps < 2 * (size_t)FEWEST_SMALL_STEPS)
		return;
	trend.kind = judge_rise(&course, &trend);
	double middle = floor_at(&course, BY_TIME, &trend, 0.5);
	bool is_steady = (double)course.floor[trend.last] - middle >=
			 0.7 * (middle - (double)course.floor[trend.first]);
	if (trend.kind < HT_TREND_STOPPED || !is_steady)
		return;
	trend.first += start;
	trend.last += start;
	*ret = trend;
}

size_t ht_samples_before_cleanup(const struct ht_trend_sample *samples, size_t count)
{
	size_t kept = count;
	int64_t all_ms = count ? samples[count - 1].ms - samples[0].ms : 0, paused_ms = 0;
	for (size_t i = count; i-- > 1 && samples[i].live_bytes <= samples[i - 1].live_bytes;) {
		bool is_pause = samples[i].live_bytes == samples[i - 1].live_bytes;
		paused_ms += is_pause ? samples[i].ms - samples[i - 1].ms : 0;
		if (paused_ms > MAX(CLEANUP_PAUSE_MS, all_ms / 5) ||
		    samples[i].ms - samples[0].ms < all_ms / 2)
			break;
		/* The fall after a spike, as when a vector has been copied, is no clean-up. */
		if (!is_pause && i >= 3 &&
		    samples[i].live_bytes <=
			    MIN(samples[i - 2].live_bytes, samples[i - 3].live_bytes))
			kept = i;
	}
	return kept;
}

struct ht_trend ht_trend_of(const struct ht_trend_sample *samples, size_t count)
{
	/* The clean-up may have begun with this site while the heap as a whole still grew. */
	count = MAX(ht_samples_before_cleanup(samples, count), HT_FEWEST_TREND_SAMPLES - 1);
	struct ht_trend trend = { .kind = HT_TREND_STEADY };
	if (samples[count - 1].live_bytes <= samples[0].live_bytes)
		return trend;
	HT_AUTO_FREE int64_t *floor = ht_new(int64_t, count);
	struct site_course course = { .samples = samples, .count = count, .floor = floor };
	find_floor(&course);
	if (find_rise(&course, &trend))
		trend.kind = judge_rise(&course, &trend);
	size_t quarter = sample_at(&course, BY_TIME, 0, count - 1, 0.25);
	if (trend.kind < HT_TREND_STOPPED && floor[quarter] >= floor[count - 1] / 3 * 2 &&
	    count - quarter >= HT_FEWEST_TREND_SAMPLES)
		look_past_startup(&course, quarter, &trend);
	return trend;
}
