/*
 * The writer of an attached session is our child and not the program's. So the file is made by our
 * user in our directory, and the program starts no process.
 */
#pragma once

#include "preload/launcher/attach/target.h"

struct ht_writer_process {
	pid_t pid; /* 0 if there is none, or no longer. */
};

/* The descriptors are the target's. Returns once the writer is ready or has ended. */
struct ht_error *ht_writer_process_start(struct ht_writer_process *writer,
					 const struct ht_target *target, pid_t tid, int shared_fd,
					 int lifeline_fd);
bool ht_writer_process_has_ended(struct ht_writer_process *writer);
/* Has it complete the file without a word from the shim, as our death would. */
void ht_writer_process_dismiss(const struct ht_writer_process *writer);
void ht_writer_process_wait(struct ht_writer_process *writer);
