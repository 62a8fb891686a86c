#include "analyzer/merge/window.h"

#include <sys/param.h>
#include <time.h>

#include "analyzer/base/times.h"

enum {
	TIME_COUNT = 3 /* Of a query. */
};

static bool is_timed(const struct ht_time *time)
{
	return time->text && !time->mark.length;
}

static bool needs_end(const struct ht_time *time)
{
	return time->base == HT_BEFORE_END || time->base == HT_TIME_OF_DAY;
}

bool ht_window_needs_end(const struct ht_query *query)
{
	return needs_end(&query->from) || needs_end(&query->to) || needs_end(&query->earliest);
}

static const struct ht_recording_file *last_named(const struct ht_recording_files *files)
{
	const struct ht_recording_file *file = ht_last(files);
	while (!file->is_named)
		file--;
	return file;
}

/* Reads the last part that was named. Times that are the names of marks in it become marks. */
static int64_t read_end(const struct ht_recording_files *files, struct ht_time **times,
			size_t count)
{
	const struct ht_recording_file *file = last_named(files);
	HT_AUTO_CLOSE int fd = -1;
	if (file->is_regular)
		ht_error_destroy(ht_recording_file_open(file, &fd));
	if (fd < 0)
		return 0;
	const char *names[TIME_COUNT] = { 0 };
	bool has_mark[TIME_COUNT] = { 0 };
	for (size_t i = 0; i < count; i++)
		names[i] = times[i]->text;
	int64_t end_ms = file->header.start_ms + ht_read_last_tick(fd, names, count, has_mark);
	for (size_t i = 0; i < count; i++)
		if (has_mark[i])
			*times[i] = (struct ht_time){ names[i], ht_slice_of(names[i]),
						      .occurrence = 1 };
	return end_ms;
}

int64_t ht_recording_end_ms(const struct ht_recording_files *files)
{
	return read_end(files, NULL, 0);
}

/* The Unix time of a time of day, so many days after the day of `near_ms`. */
static int64_t on_day(int64_t day_ms, int64_t near_ms, int days)
{
	struct tm local = { 0 };
	localtime_r(&(time_t){ (time_t)(near_ms / 1000) }, &local);
	int seconds = (int)(day_ms / 1000);
	local = (struct tm){ .tm_year = local.tm_year,
			     .tm_mon = local.tm_mon,
			     .tm_mday = local.tm_mday + days,
			     .tm_hour = seconds / 3600,
			     .tm_min = seconds / 60 % 60,
			     .tm_sec = seconds % 60,
			     .tm_isdst = -1 };
	return (int64_t)mktime(&local) * 1000 + day_ms % 1000;
}

/* Its last occurrence from first_ms to last_ms, which are Unix times; if none, the nearest. */
static int64_t last_occurrence(int64_t day_ms, int64_t first_ms, int64_t last_ms)
{
	int days = on_day(day_ms, last_ms, 0) <= last_ms ? 0 : -1;
	int64_t before = on_day(day_ms, last_ms, days), after = on_day(day_ms, last_ms, days + 1);
	return first_ms - before > after - last_ms ? after : before;
}

static int64_t next_occurrence(int64_t day_ms, int64_t first_ms)
{
	return on_day(day_ms, first_ms, on_day(day_ms, first_ms, 0) < first_ms);
}

/* `after` is an earlier time of the same window, which has been resolved; or NULL. */
static struct ht_error *resolve(struct ht_time *time, const struct ht_time *after,
				const struct ht_recording_file *file, struct ht_place_in_run place)
{
	int64_t date_ms = file->header.date_ms - place.start_ms; /* Of the run's time 0. */
	if (time->base != HT_SINCE_START && !file->is_regular)
		return ht_error_create(
			"%s needs a look ahead, and a pipe is read once; name a file, "
			"or give a time since the start",
			time->text);
	if (time->base >= HT_TIME_OF_DAY && !file->header.date_ms)
		return ht_error_create(
			"%s does not tell the time of day; in place of %s, give a time "
			"since its start, or one before its end such as -10m",
			file->path, time->text);
	if (time->base == HT_BEFORE_END)
		time->ms = place.end_ms - time->ms;
	else if (time->base == HT_TIME_OF_DAY && after && is_timed(after))
		time->ms = next_occurrence(time->ms, date_ms + after->ms) - date_ms;
	else if (time->base == HT_TIME_OF_DAY)
		time->ms = last_occurrence(time->ms, date_ms, date_ms + place.end_ms) - date_ms;
	else if (time->base == HT_UNIX_TIME)
		time->ms -= date_ms;
	time->base = HT_SINCE_START;
	return NULL;
}

static struct ht_error *resolve_all(const struct ht_recording_files *files, struct ht_query *query,
				    struct ht_place_in_run place)
{
	const struct ht_recording_file *file = last_named(files);
	struct ht_time *times[TIME_COUNT] = { &query->earliest, &query->from, &query->to };
	struct ht_time *doubtful[TIME_COUNT];
	size_t count = 0;
	for (size_t i = 0; i < TIME_COUNT; i++)
		if (times[i]->may_be_mark && !file->header.part && !query->with_children)
			doubtful[count++] = times[i];
	if (count)
		read_end(files, doubtful, count);

	bool is_before_start = false;
	for (size_t i = 0; i < TIME_COUNT; i++) {
		struct ht_error *error = resolve(times[i], i ? times[0] : NULL, file, place);
		if (error)
			return error;
		is_before_start = times[i]->ms < 0;
	}
	if (is_before_start && !query->is_net && !query->with_children)
		return ht_error_create("%s is before the start of %s", query->to.text, file->path);
	if (is_timed(&query->from) && is_timed(&query->to) && query->from.ms >= query->to.ms)
		return ht_error_create("--from %s is not before %s", query->from.text,
				       query->to.text);
	for (size_t i = 0; i < TIME_COUNT; i++)
		times[i]->ms = MAX(times[i]->ms, 0) - place.start_ms;
	query->from.ms = MAX(query->from.ms, 0);
	return NULL;
}

/* The part in which the time lies, or else the first. */
static size_t part_at(const struct ht_recording_files *files, int64_t ms)
{
	size_t later = ht_partition_point(files->count, i, files->items[i].header.start_ms <= ms);
	return later ? later - 1 : 0;
}

/* Only the next part's start tells where a part ends. */
static bool is_surely_covered(const struct ht_recording_files *files, const struct ht_time *time)
{
	return !time->text || (is_timed(time) && time->ms >= files->items->header.start_ms &&
			       time->ms < ht_last(files)->header.start_ms);
}

static bool is_inside_last(const struct ht_recording_files *files, const struct ht_time *asked,
			   const struct ht_time *resolved)
{
	return asked->base == HT_BEFORE_END && resolved->ms >= ht_last(files)->header.start_ms;
}

static void choose_parts(const struct ht_recording_files *files, struct ht_window *window)
{
	const struct ht_query *query = &window->query;
	size_t first = 0, last = (size_t)(last_named(files) - files->items);
	while (!files->items[first].is_named)
		first++;
	/* A mark may be in any part, and is counted from the first. */
	if (query->earliest.text)
		first = is_timed(&query->earliest) ? part_at(files, query->earliest.ms) : 0;
	if (query->to.text)
		last = is_timed(&query->to) ? part_at(files, query->to.ms) : files->count - 1;
	else if (first > last)
		last = files->count - 1;
	first = query->to.mark.length ? 0 : MIN(first, last);
	window->files = files->items + first;
	window->file_count = last - first + 1;
}

struct ht_error *ht_window_find(struct ht_recording_files *files, const struct ht_query *query,
				struct ht_place_in_run place, struct ht_window *ret)
{
	*ret = (struct ht_window){ .query = *query };
	struct ht_time *earliest = &ret->query.earliest, *to = &ret->query.to;
	struct ht_error *error = resolve_all(files, &ret->query, place);
	bool has_parts = query->with_all_parts || query->with_children ||
			 ((is_surely_covered(files, earliest) ||
			   is_inside_last(files, &query->earliest, earliest)) &&
			  (is_surely_covered(files, to) || is_inside_last(files, &query->to, to)));
	if (!error && !has_parts)
		error = ht_find_other_parts(files, false);
	if (error)
		return error;
	const struct ht_file_header *oldest = &files->items->header;
	if (!is_timed(to) || to->ms >= oldest->start_ms)
		choose_parts(files, ret);
	else if (!query->with_children || to->ms >= 0)
		return ht_error_create(
			"%s is before the oldest part that is there, %s, which begins at "
			"%s (%s)",
			to->text, files->items->path,
			ht_format_time(place.start_ms + oldest->start_ms).text,
			ht_format_date(oldest->date_ms + oldest->start_ms).text);
	return NULL;
}
