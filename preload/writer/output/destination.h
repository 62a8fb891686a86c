/*
 * Chooses and claims the recording's name. The file is created under a temporary name and moves
 * into place once its header is written, so a start that fails disturbs no earlier recording.
 */
#pragma once

#include "common/base/error.h"
#include "preload/protocol/protocol.h"

struct ht_destination {
	int fd;
	int predecessor_fd; /* The file of the program that exec replaced, or -1. */
	const struct ht_start *start;
	uint64_t run_id;
	char directory[PATH_MAX]; /* Where the run began. */
	/* `wanted` and `path` of the run's main process, or of the program that exec replaced. */
	char previous_wanted[PATH_MAX];
	char previous_path[PATH_MAX];
	char wanted[PATH_MAX]; /* The name that was asked for. */
	char path[PATH_MAX];   /* The name that the file got: a numbered one, if that was taken. */
	char temporary[PATH_MAX]; /* Empty for a device or a pipe, which is written directly. */
};

/* Borrows start. It and run are private copies of the control block's. */
struct ht_error *ht_destination_open(struct ht_destination *destination,
				     const struct ht_start *start, const char *run);
/* Moves the file into place, and sets control->path and control->run unless control is NULL. */
struct ht_error *ht_destination_claim(struct ht_destination *destination,
				      struct ht_control *control);
/* Sets fd and `temporary` to a new file, as for the next part of a rotated recording. */
struct ht_error *ht_destination_create_temporary(struct ht_destination *destination);
