/*
 * Decompresses the coming frames of a zstd file on several threads. It stops at the first that is
 * large, unfinished or damaged, and leaves that one to the caller, who alone reports errors.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/format/slice.h"

enum {
	HT_MAX_FRAME_AHEAD_BYTES = 8 << 20 /* Of text. */
};

struct ht_frames_ahead;

/* A frame starts at `offset`. It does not move the descriptor. NULL if no thread can be started. */
struct ht_frames_ahead *ht_frames_ahead_create(int fd, off_t offset, unsigned threads);
void ht_frames_ahead_destroy(struct ht_frames_ahead *ahead); /* NULL is allowed. */

/*
 * Gives the next frame's text, until the next call, and its size in the file. Once it has returned
 * false, it must not be called again.
 */
bool ht_frames_ahead_next(struct ht_frames_ahead *ahead, struct ht_slice *text,
			  size_t *packed_bytes);
