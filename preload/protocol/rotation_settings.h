/* The values of HEAPTRACE_ROTATE and HEAPTRACE_KEEP. The launcher checks them for the writer. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "common/base/duration.h"
#include "common/base/size.h"

#define HT_ROTATE_VARIABLE "HEAPTRACE_ROTATE"
#define HT_KEEP_VARIABLE "HEAPTRACE_KEEP"
#define HT_ROTATE_FORMS "a time from 10ms, such as 30m or 1h, or a size from 4K, such as 100M"
#define HT_KEEP_FORMS "a number of finished parts, such as 24"

/* When a part is finished. One of the two is set, or neither if the recording is not rotated. */
struct ht_part_limit {
	uint64_t ms;
	uint64_t bytes;
};

/* 100m is minutes and 100M is megabytes. A bare number could be either, and is refused. */
static inline bool ht_parse_part_limit(const char *text, struct ht_part_limit *ret)
{
	const int64_t longest_ms = INT64_C(1) << 40;
	int64_t ms;
	struct ht_size size;
	if (!text[strspn(text, "0123456789. ")])
		return false;
	if (ht_parse_duration(text, HT_DURATION_PLAIN_NUMBER, &ms)) {
		*ret = (struct ht_part_limit){ .ms = (uint64_t)ms };
		return ms >= 10 && ms < longest_ms;
	}
	if (!ht_parse_size(text, HT_KILO_DECIMAL, &size))
		return false;
	*ret = (struct ht_part_limit){ .bytes = size.value };
	return size.value >= 4000;
}

static inline bool ht_parse_kept_parts(const char *text, uint64_t *ret)
{
	*ret = strtoull(text, NULL, 10);
	return *text && !text[strspn(text, "0123456789")];
}
