#pragma once

#include "analyzer/fold/folding.h"

/*
 * Clears the costs of the stacks that have no function whose name contains `text`. As in
 * heaptrack_print, the totals stay those of the whole recording.
 */
void ht_filter_by_function(struct ht_folding *folding, const char *text);
