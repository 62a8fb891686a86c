/*
 * HEAPTRACE_RUN tells a program that exec starts which run it belongs to. Its value is
 * PID:START-TIME:RUN, naming the run's main process; RUN is what later writers need to name their
 * files and their run, and is empty if the run is not being traced. A run is a program and all that
 * it starts.
 */
#pragma once

#include <stdbool.h>

#include "preload/protocol/protocol.h"

/* Returns this process's role. *run borrows from the environment, and is "" for a new run. */
enum ht_role ht_run_marker_read(char *const *environment, const char **run);

/* Makes this process the main one of a run, in `environ`, which may be the kernel's own array. */
void ht_run_marker_publish(const char *run, bool environ_is_initial);
