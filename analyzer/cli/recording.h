/* Writes a recording back out with the names that were found for it. */
#pragma once

#include "analyzer/replay/query.h"

/*
 * Copies the named text to `destination`, or to standard output if that is NULL, while loading it,
 * so that nothing is saved that the reader refuses. A file appears only once it is whole.
 * On error, too, the caller must deinit *ret.
 */
struct ht_error *ht_save_recording(const char *path, const char *destination,
				   const struct ht_query *query, struct ht_profile *ret);
