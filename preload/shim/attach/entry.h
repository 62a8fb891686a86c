/* The shim's side of heaptrace -p. */
#pragma once

#include "preload/protocol/protocol.h"

/* For the constructor: whether dlopen has brought us into a process that was already running. */
bool ht_attach_is_loaded_late(void);

/* Returns once the launcher has started a writer on these files, or has failed to. */
void ht_attach_hand_over(const int fds[static HT_FD_COUNT]);
