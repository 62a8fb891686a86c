/* The first steps of a forked child that reads files for its parent, and may crash on them. */
#pragma once

#include <sys/types.h>

enum {
	HT_HELPER_FD = 3
};

/* Names the process, moves fd to HT_HELPER_FD, and closes the higher descriptors. */
void ht_helper_prepare(const char *name, int fd);
/* Has the process end with its parent. Call it after any change of user, which would undo that. */
void ht_helper_tie_to_parent(pid_t parent);
