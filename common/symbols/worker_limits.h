/*
 * Ends the naming process if a damaged file makes it loop or grow. Both limits rise with the size
 * of the files that it has open, so that a large program is not mistaken for a damaged one. Time
 * is CPU time, which a busy machine does not inflate.
 */
#pragma once

#include "common/symbols/worker_messages.h"

/* Uses SIGPROF. When a limit is passed, it notes which in *progress and exits. */
void ht_worker_limits_start(struct ht_worker_progress *progress);
/* Each address earns a little more time, so that only a slow average can use it all up. */
void ht_worker_limits_count_address(void);
/* Brings progress->peak_resident_bytes up to date. */
void ht_worker_limits_measure(void);
