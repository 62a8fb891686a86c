#include "common/base/duration.h"

#include <limits.h>
#include <string.h>

#include "common/base/compiler.h"

/* Moves *at past a unit. Returns its length in ms, or 0 if the word there is no unit. */
static int take_unit(const char **at)
{
	static const struct {
		const char *name;
		int ms;
	} units[] = { { "ms", 1 },	 { "", 1000 },	      { "s", 1000 },
		      { "m", 60000 },	 { "min", 60000 },    { "h", 3600000 },
		      { "d", 86400000 }, { "day", 86400000 }, { "days", 86400000 } };
	const char *word = *at + strspn(*at, " ");
	size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz");
	*at = word + length;
	for (size_t i = 0; i < HT_COUNT(units); i++)
		if (strlen(units[i].name) == length && memcmp(word, units[i].name, length) == 0)
			return length || !**at ? units[i].ms : 0;
	return 0;
}

bool ht_parse_duration(const char *text, enum ht_duration_syntax syntax, int64_t *ms)
{
	/* In binary, 1.001 is a little less than it should be; the nanosecond makes up for that. */
	long double total = 1e-6L;
	int last_unit = INT_MAX;
	do {
		bool is_first = last_unit == INT_MAX;
		text += is_first ? 0 : strspn(text, " ");
		char *end;
		long double number = strtold(text, &end);
		bool is_plain =
			(size_t)(end - text) <= strspn(text, "0123456789.") && number < 1e12L;
		if (end == text || !(number >= 0) || (!is_first && !*end) ||
		    (!is_plain && (syntax == HT_DURATION_PLAIN_NUMBER || !is_first)))
			return false;
		text = end;
		int unit = take_unit(&text);
		if (!unit || unit >= last_unit)
			return false;
		total += number * unit;
		last_unit = unit;
	} while (*text);
	if (total >= 0x1p63L)
		return false;
	*ms = (int64_t)total;
	return true;
}
