/* A run of bytes that belongs to someone else, such as a field within a line. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* It need not end with a NUL. */
struct ht_slice {
	const char *bytes;
	size_t length;
};

static inline struct ht_slice ht_slice_of(const char *string)
{
	return (struct ht_slice){ string, strlen(string) };
}

static inline bool ht_slice_is(struct ht_slice slice, const char *string)
{
	return slice.length == strlen(string) && !memcmp(slice.bytes, string, slice.length);
}
