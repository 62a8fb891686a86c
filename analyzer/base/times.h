/* Times as people say them. The browser report spells them the same way. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "common/base/figure.h"

enum {
	HT_NS_IN_MS = 1000000
};

int64_t ht_clock_ms(clockid_t clock);

struct ht_figure ht_format_time(int64_t ms); /* 123 ms, 1.23 s, 12 min 30 s, 2 h 30 min, 7 d 3 h */
/* A Unix time in the local zone: 2026-12-31 14:03:10, and 14:03:10. */
struct ht_figure ht_format_date(int64_t unix_ms);
struct ht_figure ht_format_time_of_day(int64_t unix_ms);
