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
 * Waits for the file to come to rest, and returns the state reached. It waits up to patience_ms
 * while the writer is finishing, but only 100 ms while it is recording, which is enough for a
 * writer to notice that its program has just died.
 */
enum ht_file_state ht_file_state_wait(int fd, unsigned patience_ms);
