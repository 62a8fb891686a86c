/* Has a thread of the target load the shim, and start or stop a session. */
#pragma once

#include "preload/launcher/attach/target.h"
#include "preload/launcher/attach/writer_process.h"

/* Even on failure, a writer may have been started. */
struct ht_error *ht_inject_start(const struct ht_target *target, unsigned patience_ms,
				 struct ht_writer_process *writer);
struct ht_error *ht_inject_stop(const struct ht_target *target, unsigned patience_ms,
				const struct ht_writer_process *writer);
