#include "analyzer/views/trend.h"

#include <sys/param.h>

#include "analyzer/base/alloc.h"

enum {
	/* A few steps are growth only if they are large. */
	FEWEST_LARGE_STEPS = 3,
	FEWEST_SMALL_STEPS = 6,
	LARGE_RISE_BYTES = 1000,
	NOISE_FACTOR = 3,
	/* What a site allocates in the first 1/32 of its rise is its starting size. */
	STARTING_SHARE = 32,
	STARTUP_MS = 1000
};

/* A vector that doubles waits twice as long for each step as for the last. */
#define NEXT_WAIT_FACTOR 2.2

struct site_course {
	const struct ht_trend_sample *samples;
	size_t count;
	int64_t *floor;
	int64_t noise;
};

/* Ways to measure how far the run has come. */
enum progress_measure {
	BY_TIME,
	BY_EVENTS,
	BY_OWN_CALLS
};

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

/* The fall that a quarter of the steps between samples reach. A rare spike does not raise it. */
static int64_t usual_fall(const struct ht_trend_sample *samples, size_t count)
{
	HT_AUTO_FREE int64_t *falls = ht_new(int64_t, count);
	for (size_t i = 1; i < count; i++)
		falls[i] = MAX(samples[i - 1].live_bytes - samples[i].live_bytes, 0);
	qsort(falls, count, sizeof(*falls), ascending);
	return falls[count * 3 / 4];
}

/* The lowest of each few neighbouring samples removes spikes. What still falls then is noise. */
static void find_floor(struct site_course *course)
{
	const struct ht_trend_sample *samples = course->samples;
	size_t count = course->count;
	course->noise = usual_fall(samples, count);
	size_t width = course->noise ? MAX(count / 10, 2) : 2;
	int64_t highest = 0;
	for (size_t i = 0; i < count; i++) {
		/* The last samples have too few after them to show that they are no spike. */
		size_t first = course->noise ? MIN(i, count - width) : i;
		int64_t lowest = INT64_MAX;
		for (size_t j = first; j < MIN(first + width, count); j++)
			lowest = MIN(lowest, samples[j].live_bytes);
		course->floor[i] = lowest;
	}
	for (size_t i = 0; i < count; i++) {
		highest = MAX(highest, course->floor[i]);
		course->noise = MAX(course->noise, highest - course->floor[i]);
	}
	for (size_t i = count - 1; i-- > 0;)
		course->floor[i] = MIN(course->floor[i], course->floor[i + 1]);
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

/* Steady growth gains twice as much in its second half as in its second quarter. */
static bool keeps_pace(const struct site_course *course, enum progress_measure by,
		       const struct ht_trend *trend)
{
	double middle = floor_at(course, by, trend, 0.5);
	double late = (double)course->floor[trend->last] - middle;
	return late > (double)course->noise && late >= middle - floor_at(course, by, trend, 0.25);
}

/* Whether the level end of the course is no longer than the pauses in its rise would suggest. */
static bool is_between_steps(const struct site_course *course, enum progress_measure by,
			     const struct ht_trend *trend)
{
	double longest = progress(course, by, trend->first, trend->last) / 20;
	for (size_t i = trend->first + 1, previous = trend->first; i <= trend->last; i++) {
		if (course->floor[i] == course->floor[i - 1])
			continue;
		longest = MAX(longest, progress(course, by, previous, i));
		previous = i;
	}
	return progress(course, by, trend->last, course->count - 1) <= NEXT_WAIT_FACTOR * longest;
}

static double rate(const struct site_course *course, size_t from, size_t to)
{
	return progress(course, BY_EVENTS, from, to) / MAX(progress(course, BY_TIME, from, to), 1);
}

static enum ht_trend_kind judge_rise(const struct site_course *course, const struct ht_trend *trend)
{
	size_t first = trend->first, last = trend->last, end = course->count - 1;
	double rise_ms = progress(course, BY_TIME, 0, last),
	       all_ms = progress(course, BY_TIME, 0, end);
	if (!is_between_steps(course, BY_OWN_CALLS, trend))
		return HT_TREND_BOUNDED;
	if (rise_ms < all_ms / 5 && rise_ms < STARTUP_MS)
		return HT_TREND_STARTUP;
	/* The events are a measure of the load only if they are not just this site's growth. */
	bool has_other_work = progress(course, BY_EVENTS, first, last) >=
			      1.5 * progress(course, BY_OWN_CALLS, first, last);
	if (!keeps_pace(course, BY_TIME, trend) &&
	    !(has_other_work && keeps_pace(course, BY_EVENTS, trend)))
		return HT_TREND_BOUNDED;
	if (is_between_steps(course, BY_TIME, trend))
		return HT_TREND_GROWING;
	if (is_between_steps(course, BY_EVENTS, trend) ||
	    rate(course, last, end) < rate(course, first, last) / 10)
		return HT_TREND_STOPPED;
	/* The program works on without this site. That is usual after start-up, but not later. */
	bool is_late = progress(course, BY_TIME, 0, first) >= all_ms / 5;
	bool is_long = progress(course, BY_TIME, first, last) >= all_ms / 3;
	if (trend->steps >= FEWEST_SMALL_STEPS && (is_late || is_long))
		return HT_TREND_STOPPED;
	return is_late ? HT_TREND_BOUNDED : HT_TREND_STARTUP;
}

/* Returns false if the floor does not rise enough to be more than noise or a few single blocks. */
static bool find_rise(const struct site_course *course, size_t first, struct ht_trend *trend)
{
	const int64_t *floor = course->floor;
	size_t last = course->count - 1;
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
	return rise / NOISE_FACTOR > course->noise &&
	       trend->steps >= (is_large ? FEWEST_LARGE_STEPS : FEWEST_SMALL_STEPS);
}

struct ht_trend ht_trend_of(const struct ht_trend_sample *samples, size_t count)
{
	/* The clean-up at exit may have begun with this site while the heap as a whole still grew.
	 */
	count -= samples[count - 1].live_bytes < samples[count - 2].live_bytes;
	struct ht_trend trend = { HT_TREND_STEADY };
	if (samples[count - 1].live_bytes <= samples[0].live_bytes)
		return trend;
	HT_AUTO_FREE int64_t *floor = ht_new(int64_t, count);
	struct site_course course = { samples, count, floor, 0 };
	find_floor(&course);
	if (find_rise(&course, 0, &trend))
		trend.kind = judge_rise(&course, &trend);
	if (trend.kind >= HT_TREND_STOPPED)
		return trend;

	/* What the site has allocated at start-up may dwarf a slow leak that follows. */
	struct ht_trend later = { HT_TREND_STEADY };
	size_t quarter = sample_at(&course, BY_TIME, 0, count - 1, 0.25);
	if (floor[quarter] >= floor[count - 1] - floor[count - 1] / 4 &&
	    find_rise(&course, quarter, &later))
		later.kind = judge_rise(&course, &later);
	return later.kind == HT_TREND_GROWING ? later : trend;
}
