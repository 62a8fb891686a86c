/*
 * glibc and libstdc++ keep some blocks until the process ends: stdio's buffers, locales, cached
 * thread stacks, the emergency pool for exceptions. Those are no leaks of the program's. Both have
 * a function that frees them for a leak checker, but the program's threads may still be using them.
 * So the functions run in a disposable child, and what they free there is recorded as released.
 */
#pragma once

/* Call as the process ends. Only the first call does anything. */
void ht_release_runtime_blocks(void);
