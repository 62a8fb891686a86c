/* Finds the program's allocators, intercepts those that we can, and says so in the recording. */
#pragma once

/*
 * Call within the shim's scope in each new session, once the calling thread may record. The first
 * call examines every module, under the loader's lock. In a forked child it only repeats what was
 * found, for the new writer.
 */
void ht_allocators_start(void);
/* For a process that goes on untraced. The next ht_allocators_start() examines it again. */
void ht_allocators_stop(void);
