/*
 * Every wait for the writer goes through here, in short sleeps. The writer is *stalled* while it is
 * stopped, or stuck in one write to the recording. A stall may last for ever, so:
 *
 * - Signals that have no handler take effect, even where the shim has blocked signals.
 * - Handlers run, unless the shim had blocked signals before it began to wait. It avoids that.
 * - After some seconds, a message says what the wait is for.
 * - If the program catches SIGTERM or SIGINT, it must run on to act on that, so tracing ends.
 */
#pragma once

#include "preload/shim/base/system.h"

enum {
	HT_SLEEP_MS = 50
};

/* Zero-initialize it for each wait, and set the first member. */
struct ht_writer_wait {
	bool is_for_whole_file; /* The wait at exit, which can be given up at no loss. */
	bool has_slept;
	uint32_t began_ms;
};

/*
 * Sleeps while *word is `expected`, for HT_SLEEP_MS at most. Returns false if the wait must be
 * given up. The session has then ended, unless the wait is for the whole file.
 */
bool ht_wait_for_writer(struct ht_writer_wait *wait, _Atomic uint32_t *word, uint32_t expected);
/* For the writer's start: waits until fd can be read. Returns false if that was given up. */
bool ht_wait_for_writer_start(int fd);
