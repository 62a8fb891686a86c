/* Narrows a profile by --filter-bt-function: the last change to it before it is reported. */
#pragma once

#include "analyzer/fold/folding.h"

/*
 * Clears the costs of the stacks that have no function whose name contains `text`. As in
 * heaptrack_print, the totals stay those of the whole recording. `folding` is of this profile, and
 * supplies the names as they are shown.
 */
void ht_filter_by_function(struct ht_profile *profile, const struct ht_folding *folding,
			   const char *text);
