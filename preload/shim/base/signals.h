/*
 * What the program does with its signals, and which of them the shim may let through while it
 * waits. If the kernel will not say, a signal counts as neither handled nor harmless.
 */
#pragma once

#include <signal.h>

#include "preload/shim/base/system.h"

/* Those that ask a program to end, and all that a user sends to end one. */
#define HT_END_SIGNALS (ht_signal_bit(SIGINT) | ht_signal_bit(SIGTERM))
#define HT_USER_SIGNALS (HT_END_SIGNALS | ht_signal_bit(SIGQUIT) | ht_signal_bit(SIGHUP))

/* Those of the given signals that have a handler, and those that are ignored. */
uint64_t ht_handled_signals(uint64_t signals);
uint64_t ht_ignored_signals(uint64_t signals);

/*
 * Unblocks the signals that only the shim has blocked and that have no handler. They end or stop
 * the process, which is safe whatever the shim is doing. Call between ht_block_signals() and
 * ht_restore_signals(), before a wait. This covers HT_USER_SIGNALS, but others only once they are
 * pending, so a long wait should repeat it.
 */
void ht_unblock_harmless_signals(void);
