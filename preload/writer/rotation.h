/*
 * Ends the file when it has reached its limit, and goes on in a new part. That begins by restating
 * what is live, so it opens alone, and the writer forgets every stack and size that it does not
 * need for that.
 *
 * The new part takes the recording's name only once its restatement is on disk. So whenever the
 * writer is killed or fails, every file that has a name is sound.
 */
#pragma once

#include "preload/protocol/rotation_settings.h"
#include "preload/writer/output/part_files.h"
#include "preload/writer/stages.h"

struct ht_rotation {
	struct ht_part_limit limit;
	struct ht_part_files files;
	uint64_t part; /* The number of the current one, or 0 if the recording is not rotated. */
	/* What the last restatement took. A part is not ended before it has outweighed that. */
	struct ht_part_limit least;
	bool has_warned;
};

/* Reads the settings, and fails if they are wrong. Borrows the destination. */
void ht_rotation_init(struct ht_rotation *rotation, struct ht_destination *destination);
/* Fails unless we may make more files where the destination is. */
void ht_rotation_check_destination(const struct ht_rotation *rotation);

bool ht_rotation_is_due(const struct ht_rotation *rotation, struct ht_output *output);
/* Call between two windows of events, and just after a `c` record. */
void ht_rotate(struct ht_rotation *rotation, struct ht_writer_stages *stages);
/* The bytes that are left in a part of a limited size. Waiting text counts at its full size. */
uint64_t ht_rotation_room(const struct ht_rotation *rotation, const struct ht_output *output);
