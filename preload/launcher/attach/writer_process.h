/*
 * The writer of an attached process. It is the launcher's child, so the file is created by our user
 * in our directory, and the target starts no process.
 */
#pragma once

#include "preload/launcher/attach/target.h"

struct ht_writer_process {
	pid_t pid;    /* 0 before it starts and after it has been reaped. */
	bool is_zoom; /* It gets its events from the writer of a sampled recording. */
};

/* The descriptors are numbers in the target. Returns once the writer is ready or has ended. */
struct ht_error *ht_writer_process_start(struct ht_writer_process *writer,
					 const struct ht_target *target, pid_t tid, int shared_fd,
					 int lifeline_fd);
bool ht_writer_process_has_ended(struct ht_writer_process *writer);
/* Makes the writer complete the file without waiting for the shim, as it does if we die. */
void ht_writer_process_terminate(const struct ht_writer_process *writer);
void ht_writer_process_wait(struct ht_writer_process *writer);
