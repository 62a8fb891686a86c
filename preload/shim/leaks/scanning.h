/* The shim's part in a scan for leaks, which the writer makes from outside. */
#pragma once

#include <stdbool.h>

/* Tells the writer what it must know for that, and allows it to read the program's memory. */
void ht_scanning_start(void);

/*
 * Waits while the writer scans. Returns the unreachable bytes, or -1 if there was no scan.
 *
 * Frames that are being left hold stale pointers, which would hide leaks. So the thread's roots are
 * its stack and registers as they were before the innermost `skipped_frames`, counted from the
 * caller of this function.
 */
long ht_request_scan(bool is_exiting, unsigned skipped_frames);

/* Call after announcing an exec. */
void ht_scanning_wait_before_exec(void);
