/* Finds out what is at a path that we want, since only a recording may be moved out of the way. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ht_existing_file {
	bool exists;
	int fd; /* Open for reading if it is a recording, and otherwise -1. The caller closes it. */
	int64_t pid;   /* Of the recorded process, or -1. */
	uint64_t part; /* Its number in a rotated recording, or 0. */
};

struct ht_existing_file ht_inspect_file(const char *path);
