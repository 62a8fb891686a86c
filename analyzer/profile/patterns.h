/* A list of globs or suppression patterns that owns its strings. */
#pragma once

#include "analyzer/base/alloc.h"

struct ht_patterns {
	char **items;
	size_t count;
	size_t capacity;
};

static inline void ht_patterns_deinit(struct ht_patterns *patterns)
{
	ht_for_each (pattern, patterns)
		free(*pattern);
	free(patterns->items);
}
