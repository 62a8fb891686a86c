/* A stream of bytes. A filter is a source that owns another. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

struct ht_source {
	/* Reads up to capacity bytes, which is not 0. Only the end gives *ret == 0. */
	struct ht_error *(*read)(struct ht_source *source, char *buffer, size_t capacity,
				 size_t *ret);
	void (*destroy)(struct ht_source *source);
	/* Another thread may read ahead. One that is blocked on a pipe could not be stopped. */
	bool allows_thread;
};

struct ht_text_sink {
	struct ht_error *(*take)(struct ht_text_sink *sink, const char *bytes, size_t length);
};

/* What became of the file under a chain of sources. */
struct ht_file_status {
	_Atomic uint64_t bytes_read; /* For a progress display on any thread. */
	/* Valid once the end was read: why the data stopped early, or NULL. A static string. */
	const char *damage;
	unsigned frame_threads; /* Optional, for a regular file: how many may decompress its frames.
				 */
	/* Optional, for a file that grows: it is called at the end, and says whether to read on. */
	bool (*wait_for_more)(struct ht_file_status *status);
};

/* Decompresses zstd or gzip, recognized by their magic numbers. Borrows fd and status. */
struct ht_source *ht_source_from_fd(int fd, struct ht_file_status *status);

/* Drops a byte order mark, and turns UTF-16 into UTF-8. Takes over inner. */
struct ht_source *ht_source_as_utf8(struct ht_source *inner);
