/* Spreads independent jobs over the processor's cores. */
#pragma once

#include <stddef.h>

/* Those that this process may run on. At least 1. */
size_t ht_core_count(void);

/*
 * Calls `run` once for each number below `count`, in any order and on any thread, and waits for all
 * of them. The caller's thread takes part, so it does not matter if no other can be started.
 */
void ht_run_jobs(size_t count, void (*run)(void *context, size_t job), void *context);
