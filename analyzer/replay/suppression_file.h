/* Reads a file of suppressions, which may mix LeakSanitizer's lines with Valgrind's rules. */
#pragma once

#include "analyzer/replay/query.h"

/* Adds them to the query. */
struct ht_error *ht_suppressions_read(const char *path, struct ht_query *query);
