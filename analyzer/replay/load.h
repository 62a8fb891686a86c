/* Opens recordings and replays them. The path "-" is standard input. */
#pragma once

#include "analyzer/replay/query.h"

/* On error, too, the caller must deinit *ret. */
struct ht_error *ht_profile_load(const char *path, const struct ht_query *query,
				 struct ht_profile *ret);

/* The sum of the recordings in paths, less the one at base_path unless that is NULL. */
struct ht_error *ht_profile_load_all(const char *const *paths, size_t count, const char *base_path,
				     const struct ht_query *query, struct ht_profile *ret);
