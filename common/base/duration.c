#include "common/base/duration.h"

#include <string.h>

#include "common/base/compiler.h"

/* Returns 0 if there is no such unit. */
static int unit_in_ms(const char *name)
{
	static const struct {
		const char *name;
		int ms;
	} units[] = { { "ms", 1 },    { "", 1000 },	{ "s", 1000 },
		      { "m", 60000 }, { "min", 60000 }, { "h", 3600000 } };
	for (size_t i = 0; i < HT_COUNT(units); i++)
		if (strcmp(name, units[i].name) == 0)
			return units[i].ms;
	return 0;
}

bool ht_parse_duration(const char *text, enum ht_duration_syntax syntax, int64_t *ms)
{
	char *end;
	long double number = strtold(text, &end);
	bool is_plain = (size_t)(end - text) <= strspn(text, "0123456789.") && number < 1e12L;
	int unit = unit_in_ms(end + strspn(end, " "));
	if (end == text || !unit || (syntax == HT_DURATION_PLAIN_NUMBER && !is_plain))
		return false;
	/* In binary, 1.001 is a little less than it should be; the nanosecond makes up for that. */
	long double total = number * unit + 1e-6L;
	bool fits = number >= 0 && total < 0x1p63L; /* Both are false for NaN. */
	if (fits)
		*ms = (int64_t)total;
	return fits;
}
