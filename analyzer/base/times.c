#include "analyzer/base/times.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MINUTE_MS INT64_C(60000)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

int64_t ht_clock_ms(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * INT64_C(1000) + now.tv_nsec / HT_NS_IN_MS;
}

static struct ht_figure in_two_units(int64_t ms, int64_t large_ms, const char *large,
				     int64_t small_ms, const char *small)
{
	struct ht_figure figure;
	int rest = (int)(llabs(ms) % large_ms / small_ms);
	int length =
		snprintf(figure.text, sizeof(figure.text), "%" PRId64 " %s", ms / large_ms, large);
	if (rest)
		snprintf(figure.text + length, sizeof(figure.text) - (size_t)length, " %d %s", rest,
			 small);
	return figure;
}

struct ht_figure ht_format_time(int64_t ms)
{
	struct ht_figure figure;
	if (llabs(ms) >= DAY_MS)
		return in_two_units(ms, DAY_MS, "d", HOUR_MS, "h");
	if (llabs(ms) >= HOUR_MS)
		return in_two_units(ms, HOUR_MS, "h", MINUTE_MS, "min");
	if (llabs(ms) >= 10 * MINUTE_MS)
		return in_two_units(ms, MINUTE_MS, "min", 1000, "s");
	if (llabs(ms) >= 1000)
		snprintf(figure.text, sizeof(figure.text), "%.2f s", (double)ms / 1000);
	else
		snprintf(figure.text, sizeof(figure.text), "%" PRId64 " ms", ms);
	return figure;
}

static struct tm local_time(int64_t unix_ms)
{
	struct tm local = { 0 };
	localtime_r(&(time_t){ (time_t)(unix_ms / 1000) }, &local);
	return local;
}

struct ht_figure ht_format_date(int64_t unix_ms)
{
	struct ht_figure figure;
	struct tm local = local_time(unix_ms);
	strftime(figure.text, sizeof(figure.text), "%F %T", &local);
	return figure;
}

struct ht_figure ht_format_time_of_day(int64_t unix_ms)
{
	struct ht_figure figure;
	struct tm local = local_time(unix_ms);
	strftime(figure.text, sizeof(figure.text), "%T", &local);
	return figure;
}
