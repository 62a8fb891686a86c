/*
 * The files that make up recordings. A recording is one file, or the parts of a rotated one. Files
 * are told apart by their headers, so their names do not matter.
 */
#pragma once

#include "analyzer/base/alloc.h"
#include "analyzer/read/outline.h"

struct ht_recording_file {
	char *path; /* "-" is standard input. */
	struct ht_file_header header;
	/* A part that is being recorded is kept open, since it will get another name. Else -1. */
	int fd;
	int64_t size;
	bool is_regular;
	bool is_found; /* By a search of its directory. */
	bool is_named; /* By the user, or wanted as if it were. */
};

/* A recording's files are in the order of its parts. */
struct ht_recording_files {
	struct ht_recording_file *items;
	size_t count;
	size_t capacity;
};

struct ht_recording_list {
	struct ht_recording_files *items;
	size_t count;
	size_t capacity;
};

/* Adds a file that the user has named. A part joins the others of its recording. */
struct ht_error *ht_recording_list_add(struct ht_recording_list *list, const char *path);
/*
 * The same, but it also adds the rest of the file's run, which lies in the same directory. It
 * leaves the recordings in the order of their start, with one copy of each.
 */
struct ht_error *ht_recording_list_add_run(struct ht_recording_list *list, const char *path);
void ht_recording_list_deinit(struct ht_recording_list *list);

/* Adds the recording's other parts that lie beside its last one. */
struct ht_error *ht_find_other_parts(struct ht_recording_files *files, bool as_named);
/* Sets *ret to a descriptor that the caller closes. */
struct ht_error *ht_recording_file_open(const struct ht_recording_file *file, int *ret);
