/* Numbers as people read them. Units are decimal: 1 kB is 1,000 bytes. */
#pragma once

#include <stdint.h>

/* Returned by value, so that `.text` can be a printf argument. */
struct ht_figure {
	char text[40];
};

struct ht_figure ht_format_bytes(int64_t bytes); /* 12.3 MB */
struct ht_figure ht_format_count(int64_t count); /* 1,234,567 */
