/*
 * Runs the program as our child, as if the launcher were not in between. It starts with the signal
 * state that we inherited, gets each signal once, and decides how the launcher exits.
 */
#pragma once

#include "preload/launcher/base/viewer.h"

/* Returns the program's wait status, or -1 with errno set if it could not be started. */
int ht_child_run(char *const command[], struct ht_viewer *viewer);

/* Ends the launcher with that exit code, or by that signal. */
_Noreturn void ht_exit_like(int wait_status);
