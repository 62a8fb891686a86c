/* The files of heaptrack_print's -F and -H, which --format cannot name. */
#pragma once

#include "analyzer/report/format.h"

extern const struct ht_format ht_heaptrack_backtraces;
extern const struct ht_format ht_heaptrack_sizes;
