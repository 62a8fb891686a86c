/*
 * Asks the shim in the target to start or stop tracing. We stop a thread at a safe point, have it
 * dlopen the shim if need be, copy a struct ht_attach_request into the target, and have the thread
 * call the shim's entry point on it. The timeout limits the search for that thread.
 */
#pragma once

#include "preload/launcher/attach/target.h"
#include "preload/launcher/attach/writer_process.h"

/* Also starts the writer. Even on failure, a writer may have been started. */
struct ht_error *ht_request_start(const struct ht_target *target, unsigned timeout_ms,
				  struct ht_writer_process *writer);
struct ht_error *ht_request_stop(const struct ht_target *target, unsigned timeout_ms,
				 const struct ht_writer_process *writer);
