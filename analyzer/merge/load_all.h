/* Loads the recordings that a command names, and makes one profile of them. */
#pragma once

#include "analyzer/replay/query.h"

/*
 * The sum of the recordings in paths, less the one at base_path unless that is NULL. On error, too,
 * the caller must deinit *ret.
 */
struct ht_error *ht_profile_load_all(const char *const *paths, size_t count, const char *base_path,
				     const struct ht_query *query, struct ht_profile *ret);
