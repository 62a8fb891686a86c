/* The summary after a run: the totals, the files, and the next command to type. */
#pragma once

#include "preload/launcher/base/recordings.h"

/* If quiet, it prints only what went wrong. */
void ht_summary_print(const struct ht_recordings *recordings, bool quiet);
