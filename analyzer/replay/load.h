/* Opens a recording and replays it. The path "-" is standard input. */
#pragma once

#include "analyzer/replay/query.h"

/* On error, too, the caller must deinit *ret. */
struct ht_error *ht_profile_load(const char *path, const struct ht_query *query,
				 struct ht_profile *ret);
