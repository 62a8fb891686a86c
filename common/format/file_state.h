/*
 * Whether a recording is still being written. The writer holds two byte locks on its file: one
 * until it has finished, and one while the traced program runs. The kernel drops both if it dies.
 */
#pragma once

#include <stdbool.h>

enum ht_file_state {
	HT_FILE_AT_REST,
	HT_FILE_FINISHING, /* The program has ended and the writer is catching up. */
	HT_FILE_RECORDING,
};

/* For the writer; fd is open for writing. Fails only where the file system has no locks. */
bool ht_file_state_set(int fd, enum ht_file_state state);

enum ht_file_state ht_file_state_get(int fd);

/*
 * Gives a writer a moment to notice that its program has died, then waits up to patience_ms for
 * one that is finishing. Returns the state reached.
 */
enum ht_file_state ht_file_state_settle(int fd, unsigned patience_ms);
