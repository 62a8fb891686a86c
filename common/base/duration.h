/*
 * The one parser of durations: a number that is not negative, optional spaces, and a unit, which is
 * ms, s, m, min, h, d, day or days. Smaller units may follow, each with its number. A bare number
 * is in seconds. Examples: 200ms, 1.5s, 2 min, 1h30m, 7 d 3 h.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum ht_duration_syntax {
	/* The number is any finite one that strtod(3) reads, such as 1e3, +5 or 0x10. */
	HT_DURATION_ANY_NUMBER,
	/*
	 * The number is digits with an optional point, and is below 10^12. This is for places where
	 * every other word is a name, such as that of a mark.
	 */
	HT_DURATION_PLAIN_NUMBER,
};

/*
 * Rounds down to whole milliseconds. Returns false, leaving *ms alone, if text is not a duration or
 * does not fit. The caller checks the range.
 */
bool ht_parse_duration(const char *text, enum ht_duration_syntax syntax, int64_t *ms);
