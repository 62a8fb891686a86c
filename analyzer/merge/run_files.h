/* Finds the recordings of a run, which lie in one directory and share the id in their headers. */
#pragma once

#include "analyzer/base/alloc.h"

struct ht_run_file {
	char *path;
	uint64_t run_id;
	uint64_t pid;
	int64_t clock_ns;
};

struct ht_run_files {
	struct ht_run_file *items;
	size_t count;
	size_t capacity;
};

/*
 * Adds the recording at path and the others of its run. Leaves the files in the order of their
 * start, with one copy of each recording.
 */
struct ht_error *ht_run_files_add(struct ht_run_files *files, const char *path);
void ht_run_files_deinit(struct ht_run_files *files);
