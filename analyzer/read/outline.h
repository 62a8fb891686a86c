/* Quick looks at a recording, which tell what it is and how long, without replaying it. */
#pragma once

#include "common/base/error.h"
#include "common/format/records.h"

/* What a file's first lines say. A member is 0 if they do not, or if the file is no recording. */
struct ht_file_header {
	uint64_t run_id;
	uint64_t pid;
	int64_t clock_ns;
	int64_t date_ms;
	uint64_t part;
	int64_t start_ms;
};

/* Both take a regular file, and read it from its start. */
struct ht_file_header ht_read_header(int fd);
/* The time of the last `c` record. It sets has_mark[i] if a mark has the name marks[i]. */
int64_t ht_read_last_tick(int fd, const char *const *marks, size_t count, bool *has_mark);
