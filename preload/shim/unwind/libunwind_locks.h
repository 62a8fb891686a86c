/*
 * Keeps plain libunwind from deadlocking, by redirecting three of its imports.
 *
 * It holds the lock of its cache while it calls dl_iterate_phdr, which takes the loader's lock. A
 * thread that allocates under the loader's lock takes the two in the opposite order. So libunwind
 * is given its modules by _dl_find_object, which takes no lock.
 *
 * A child may also inherit one of its locks from a thread that is gone. So they are listed as they
 * are first taken, and released in the child.
 *
 * A program that uses libunwind shares that copy, so its calls are treated alike.
 */
#pragma once

#include <stdbool.h>

/* Call within the shim's scope, before libunwind is first used. */
void ht_libunwind_locks_redirect(const void *any_function);
/* Returns whether any was held, in which case libunwind's cache may be half changed. */
bool ht_libunwind_locks_release_in_child(void);
/* Whether the calling thread is inside libunwind with a lock, and so must not enter it again. */
bool ht_libunwind_locks_are_held(void);
