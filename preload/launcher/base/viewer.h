/*
 * --live: runs heaptrace-analyze --live on the recording, as our child. It draws on the terminal
 * that is our standard output or error. If there is none, it prints summaries to standard error.
 */
#pragma once

#include <limits.h>

#include "preload/launcher/base/recordings.h"

/* Zero-initialize it. The functions do nothing until it has been started. */
struct ht_viewer {
	pid_t pid; /* 0 once it has been reaped. */
	/* A file for what the program would write to that terminal. The name is empty if none. */
	char log_path[PATH_MAX];
	int log_fd;
};

/* The view opens once the first recording has begun. has_program says that we are to run one. */
struct ht_error *ht_viewer_start(struct ht_viewer *viewer, struct ht_recordings *recordings,
				 bool has_program);
/* Call in the child that is to become the program. It keeps that off the view and its keys. */
void ht_viewer_divert_program(const struct ht_viewer *viewer);
/* Call for each child that is reaped while the program runs. */
void ht_viewer_note_reaped(struct ht_viewer *viewer, pid_t pid, bool is_program_ending);
bool ht_viewer_has_ended(struct ht_viewer *viewer);
/* Returns once the terminal is as it was. */
void ht_viewer_stop(struct ht_viewer *viewer);
