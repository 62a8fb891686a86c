/*
 * Starts the writer so that the program gets neither a SIGCHLD nor a child to wait for. An
 * intermediate process with no exit signal starts it and ends at once, which leaves it an orphan.
 */
#pragma once

#include "preload/protocol/protocol.h"

/*
 * Call with signals blocked. Fills in fds[HT_FD_READY] itself. Returns 0 once the writer has
 * reported or died, or the error number that kept it from starting.
 */
int ht_spawn_writer(const char *path, char *const *environment, int fds[static HT_FD_COUNT]);
/*
 * After unshare(CLONE_NEWPID), the intermediate would be PID 1 there, and its end would be fatal.
 */
bool ht_children_get_other_namespace(void);
