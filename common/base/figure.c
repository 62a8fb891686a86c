#include "common/base/figure.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct ht_figure ht_format_bytes(int64_t bytes)
{
	struct ht_figure figure;
	double size = (double)llabs(bytes);
	const char *prefix = " kMGTPE";
	for (; size >= 999.5; prefix++)
		size /= 1000;
	if (*prefix == ' ')
		snprintf(figure.text, sizeof(figure.text), "%" PRId64 " B", bytes);
	else
		snprintf(figure.text, sizeof(figure.text), "%s%.*f %cB", bytes < 0 ? "-" : "",
			 size < 9.995 ? 2 : size < 99.95, size, *prefix);
	return figure;
}

struct ht_figure ht_format_count(int64_t count)
{
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRId64, count);
	struct ht_figure figure = { 0 };
	char *out = figure.text;
	for (int i = 0; i < length; i++) {
		if (i > (count < 0) && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return figure;
}
