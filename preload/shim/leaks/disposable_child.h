/*
 * Runs code that could harm the program in a copy of the process, which is then thrown away.
 *
 * The copy has one thread and no descriptors, and is not traced. No fork handler runs for it, and
 * the program gets no SIGCHLD from it. If it crashes, or blocks on a lock that another thread held,
 * it just ends. What it has written to shared memory until then remains.
 */
#pragma once

#include <stddef.h>

/*
 * Calls work() in the copy with `size` zeroed bytes, waits for it, and then calls use() here with
 * the same bytes. Calls neither if no copy can be made.
 */
void ht_run_disposable_child(void (*work)(void *shared), void (*use)(const void *shared),
			     size_t size);

/* For long work in the child, which is then given its time anew however busy the machine is. */
void ht_disposable_child_note_progress(void);
