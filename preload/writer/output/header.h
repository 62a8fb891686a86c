/* The first lines of a recording, or of one of its parts. */
#pragma once

#include "preload/writer/output/destination.h"
#include "preload/writer/output/output.h"

/* Begins the destination's open file. `part` is 0 unless the recording is rotated. */
void ht_write_header(struct ht_output *output, const struct ht_destination *destination,
		     uint64_t part);
