/* Opens a recording and replays it. On error, too, the caller must deinit *ret. */
#pragma once

#include "analyzer/read/files.h"
#include "analyzer/replay/query.h"

/* Several files are parts of one recording, in their order. */
struct ht_error *ht_profile_load(const struct ht_recording_file *files, size_t count,
				 const struct ht_query *query, struct ht_profile *ret);
/* The path "-" is standard input. */
struct ht_error *ht_profile_load_file(const char *path, const struct ht_query *query,
				      struct ht_profile *ret);
