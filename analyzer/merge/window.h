/* Puts the times of a query on one recording's clock, and chooses the parts that they need. */
#pragma once

#include "analyzer/read/files.h"
#include "analyzer/replay/query.h"

/* Where a recording stands among those of its run. One on its own is a run of one. */
struct ht_place_in_run {
	int64_t start_ms; /* Its time 0, on the run's clock. */
	int64_t end_ms;	  /* The run's end, on that clock, if ht_window_needs_end(). */
};

struct ht_window {
	struct ht_query query; /* Each of its times is a mark, or counts from the start. */
	const struct ht_recording_file *files;
	size_t file_count; /* 0 if the recording begins after the window. */
};

/* Whether a time in the query depends on when the recording ends. */
bool ht_window_needs_end(const struct ht_query *query);
/* The time of the last tick in the parts that were named, or 0 for a pipe. */
int64_t ht_recording_end_ms(const struct ht_recording_files *files);

/* It adds other parts to files, if the window lies outside those that were named. */
struct ht_error *ht_window_find(struct ht_recording_files *files, const struct ht_query *query,
				struct ht_place_in_run place, struct ht_window *ret);
