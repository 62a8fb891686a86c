/* The steps that connect a session to a writer of its own, and disconnect it. */
#pragma once

#include "preload/shim/lifecycle/start.h"

/* Creates the shared memory, has the writer started, and makes the session STARTING. */
const char *ht_connection_open(const struct ht_session_start *start);
void ht_connection_leave_parent(bool may_be_interrupted);
/* This closes only an attached session. Any other lasts until its program or writer ends. */
void ht_connection_close(void);
/* Prints the reason, waits until the file is whole, and closes a session of any kind. */
void ht_connection_end(const char *reason);

/* What the writer has answered for the run marker. */
const char *ht_connection_run(void);
