/*
 * Pausing a session: by heaptrace.h, by HEAPTRACE_START=paused, and by the signal that
 * HEAPTRACE_SIGNAL names. The last two trace a program for a while where ptrace is forbidden.
 */
#pragma once

#include <stdbool.h>

/* Safe in a signal handler. */
void ht_set_paused(bool paused);

/* Installs the signal's handler, once. A forked child keeps whichever the program has set since. */
void ht_pausing_install_handler(void);
/* Call in each new session, once the calling thread may record and before any other does. */
void ht_pausing_start(bool paused);
