/* The sizes that HEAPTRACE_SAMPLE may give. The launcher checks what the shim will read. */
#pragma once

#include "common/base/size.h"

/* A whole number of some unit, from 0 to 1024G. Returns false for anything else. */
static inline bool ht_parse_sample_size(const char *text, uint64_t *bytes)
{
	struct ht_size size;
	if (!ht_parse_size(text, HT_KILO_BINARY, &size) || size.has_point ||
	    size.value > (uint64_t)1 << 40)
		return false;
	*bytes = size.value;
	return true;
}
