/*
 * Serving a request of the launcher's takes the lock on the loader's list of modules. If another
 * thread forked at that moment, the child would inherit the lock held, and hang at its next dlopen.
 * Between these two calls, a fork handler releases it in the child.
 */
#pragma once

/* Both are called with ht_process.attach_lock held. */
void ht_loader_lock_guard_begin(void);
void ht_loader_lock_guard_end(void);
