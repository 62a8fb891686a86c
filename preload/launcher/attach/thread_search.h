/*
 * Searches the target for a thread at a safe point. It stops one thread at a time, and releases it
 * at once if it is not at one.
 */
#pragma once

#include "preload/launcher/attach/injected_call.h"

/*
 * On success the thread is still stopped. Release the tracee first, then deinitialize the address
 * space, which the tracee refers to.
 */
struct ht_error *ht_stop_safe_thread(const struct ht_target *target, unsigned timeout_ms,
				     struct ht_address_space *space, struct ht_tracee *tracee);
