/*
 * Lets the child of a raw fork notice that it is one, where the kernel lacks MADV_WIPEONFORK, as
 * gVisor does. A page that children do not inherit is missing there. It takes a system call to look
 * for it, but a fork is slow, so a thread looks only if its last hook was a while ago.
 */
#pragma once

#include "preload/shim/base/system.h"

/* While this is set, every hook takes its slow path, and calls ht_fork_watch_check(). */
extern bool ht_watches_for_forks HT_HIDDEN;

/* Returns whether the kernel has agreed to wipe ht_process in children. */
bool ht_wipe_on_fork(void);
/* Call it at the start of each session. It does nothing if the kernel agrees. */
void ht_fork_watch_start(void);
/* In a child, it wipes ht_process as the kernel would have. */
void ht_fork_watch_check(void);
