/*
 * The files of a rotated recording. The current part has the recording's name, and finished parts
 * are numbered beside it, above any that an earlier run has left there.
 */
#pragma once

#include <sys/stat.h>

#include "common/base/array.h"
#include "preload/writer/output/destination.h"

struct ht_finished_part {
	uint64_t name_number;
	struct stat status; /* Tells it from a file that has taken its name since. */
};

/* Set the first two and zero the rest. */
struct ht_part_files {
	struct ht_destination *destination;
	uint64_t most_kept; /* UINT64_MAX keeps all. */
	uint64_t last_name_number;
	bool may_link;
	HT_ARRAY(struct ht_finished_part) kept; /* Oldest first. */
};

/* Deletes the oldest part, if the one that has just been finished is to take its place. */
void ht_part_files_make_room(struct ht_part_files *files);
/*
 * Numbers the part that is open as finished_fd, and moves the destination's temporary file into its
 * place. If no part is to be kept, it then deletes that one.
 */
struct ht_error *ht_part_files_advance(struct ht_part_files *files, int finished_fd);
